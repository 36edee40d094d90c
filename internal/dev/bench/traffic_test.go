package main

import "testing"

func TestOnlyAnUnchangedStartIsNotFresh(t *testing.T) {
	const (
		first     = `{"messages":["system","task"],"tools":[1]}`
		grown     = `{"messages":["system","task","result"],"tools":[1]}`
		rewritten = `{"messages":["system","other","result"],"tools":[1]}`
	)
	var sent traffic
	for _, body := range []string{first, grown, rewritten} {
		sent.add([]byte(body))
	}
	total := len(first + grown + rewritten)
	fresh := total - len(`[1]"system""task"`) - len(`[1]"system"`)
	if sent.requests != 3 || sent.first != len(first) || sent.total != total || sent.fresh != fresh {
		t.Errorf("got %d requests and %d, %d and %d bytes; want 3, and %d, %d and %d",
			sent.requests, sent.first, sent.total, sent.fresh, len(first), total, fresh)
	}
}
