package briefing

import "encoding/json"

// Size is the bytes that a text takes in a request, where JSON escapes some characters.
func Size(s string) int {
	quoted, _ := json.Marshal(s) // any string can be encoded
	return len(quoted) - len(`""`)
}

// LimitFor returns a limit in plain bytes at which the [Size] of what cut returns is within room.
func LimitFor(room int, cut func(limit int) string) int {
	limit := max(room, 0)
	for limit > 0 {
		text := cut(limit)
		size := Size(text)
		if size <= room {
			break
		}
		limit = min(limit, len(text)) * room / size
	}
	return limit
}
