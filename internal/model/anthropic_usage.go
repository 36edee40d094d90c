package model

import (
	"cmp"

	"github.com/coderunner/code-runner/proto"
)

// anthropicUsage is a running total, of which each event may give a part.
type anthropicUsage struct {
	Input       count `json:"input_tokens"`
	Output      count `json:"output_tokens"`
	CacheRead   count `json:"cache_read_input_tokens"`
	CacheWrite  count `json:"cache_creation_input_tokens"`
	CacheWrites struct {
		Hour count `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
	bill

	// Iterations are the passes that the server made. The totals leave out those of the Type "compaction".
	Iterations []anthropicUsage
	Type       string
}

func (u *anthropicUsage) update(now anthropicUsage) {
	u.Input = cmp.Or(now.Input, u.Input)
	u.Output = cmp.Or(now.Output, u.Output)
	u.CacheRead = cmp.Or(now.CacheRead, u.CacheRead)
	u.CacheWrite = cmp.Or(now.CacheWrite, u.CacheWrite)
	u.CacheWrites = cmp.Or(now.CacheWrites, u.CacheWrites)
	u.bill = cmp.Or(now.bill, u.bill)
	if now.Iterations != nil {
		u.Iterations = now.Iterations
	}
}

func (u *anthropicUsage) usage() proto.Usage {
	usage := proto.Usage{
		InputTokens: int64(u.Input + u.CacheRead + u.CacheWrite), OutputTokens: int64(u.Output),
		CacheReadTokens: int64(u.CacheRead), CacheWriteTokens: int64(u.CacheWrite), CostUSD: u.dollars(),
	}
	for _, pass := range u.Iterations {
		if pass.Type == "compaction" {
			usage = usage.Add(pass.usage())
		}
	}
	return usage
}
