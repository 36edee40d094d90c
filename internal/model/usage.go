package model

import (
	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/proto"
)

// BytesPerToken is a rough figure for code and English.
const BytesPerToken = 4

// estimateTokens guesses how many tokens that many bytes of text make.
func estimateTokens(bytes int) int64 { return int64((bytes + BytesPerToken - 1) / BytesPerToken) }

// Cost prices usage in US dollars. It is 0 without a price.
func Cost(price *config.Price, usage proto.Usage) float64 {
	if price == nil {
		return 0
	}
	read, write := price.Input, price.Input
	if price.CacheRead != nil {
		read = *price.CacheRead
	}
	if price.CacheWrite != nil {
		write = *price.CacheWrite
	}
	fresh := max(usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens, 0)
	return (float64(fresh)*price.Input + float64(usage.CacheReadTokens)*read +
		float64(usage.CacheWriteTokens)*write + float64(usage.OutputTokens)*price.Output) / 1e6
}

// usage completes one request's usage. What the server left uncounted is
// estimated, so that a budget holds on any server.
func (c *Client) usage(got decoded, requestBytes int) proto.Usage {
	usage := got.reply.Usage
	written := len(got.reply.Text)
	for _, call := range got.reply.Calls {
		written += len(call.Name) + len(call.Arguments)
	}
	if !got.complete && written == 0 && usage.InputTokens <= 0 {
		return proto.Usage{}
	}
	if usage.InputTokens <= 0 {
		usage.InputTokens = estimateTokens(requestBytes)
		usage.Estimated = true
	}
	if usage.OutputTokens <= 0 || !got.complete {
		usage.OutputTokens = max(usage.OutputTokens, estimateTokens(written))
		usage.Estimated = usage.Estimated || written > 0
	}
	usage.Calls = 1
	usage.TotalTokens = usage.InputTokens + usage.OutputTokens
	usage.CostUSD = Cost(c.backend.Price, usage)
	return usage
}

// cacheCounts is how both OpenAI formats break down their input.
type cacheCounts struct {
	Read  int64 `json:"cached_tokens"`
	Write int64 `json:"cache_write_tokens"`
}
