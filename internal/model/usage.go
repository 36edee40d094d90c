package model

import (
	"cmp"
	"encoding/json"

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
	read := *cmp.Or(price.CacheRead, &price.Input)
	fresh := max(usage.InputTokens-usage.CacheReadTokens-usage.CacheWriteTokens, 0)
	return (float64(fresh)*price.Input + float64(usage.CacheReadTokens)*read +
		float64(usage.CacheWriteTokens)*cacheWritePrice(price) + float64(usage.OutputTokens)*price.Output) / 1e6
}

func cacheWritePrice(price *config.Price) float64 {
	if price.CacheWrite != nil {
		return *price.CacheWrite
	}
	return price.Input * providers().CacheWritePrice
}

// hourSurcharge is what that many of the tokens written to the cache cost on top, for being kept an hour.
func hourSurcharge(price *config.Price, tokens int64) float64 {
	if price == nil {
		return 0
	}
	return float64(tokens) * max(price.Input*providers().HourCacheWritePrice-cacheWritePrice(price), 0) / 1e6
}

// usage completes the usage of a request that the model worked on, and may have spent hidden
// tokens on. What the server left uncounted is estimated, so that a budget holds on any server.
func (c *Client) usage(got decoded, requestBytes int, hidden int64) proto.Usage {
	usage := got.reply.Usage
	if usage.OutputTokens <= 0 || !got.counted {
		guess := estimateTokens(got.outputBytes()) + hidden
		usage.Estimated = usage.Estimated || guess > usage.OutputTokens
		usage.OutputTokens = max(usage.OutputTokens, guess)
	}
	if usage.InputTokens <= 0 {
		usage.InputTokens = max(estimateTokens(requestBytes), usage.TotalTokens-usage.OutputTokens)
		usage.Estimated = true
	}
	usage.Calls = 1
	usage.TotalTokens = usage.InputTokens + usage.OutputTokens
	if usage.CostUSD <= 0 {
		usage.CostUSD = Cost(c.backend.Price, usage) + hourSurcharge(c.backend.Price, got.hourWrites)
	}
	return usage
}

// outputBytes is the size of all that the model is seen to have written.
func (d *decoded) outputBytes() int {
	size := len(d.reply.Text) + d.otherBytes
	for _, call := range d.reply.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size
}

// openAIUsage is the usage of both OpenAI formats, which differ in their names.
type openAIUsage struct {
	Prompt      count       `json:"prompt_tokens"`
	Input       count       `json:"input_tokens"`
	Completion  count       `json:"completion_tokens"`
	Output      count       `json:"output_tokens"`
	Total       count       `json:"total_tokens"`
	PromptCache cacheCounts `json:"prompt_tokens_details"`
	InputCache  cacheCounts `json:"input_tokens_details"`
	bill
}

type cacheCounts struct {
	Read  count `json:"cached_tokens"`
	Write count `json:"cache_write_tokens"`
}

func (u openAIUsage) usage() proto.Usage {
	cache := cmp.Or(u.PromptCache, u.InputCache)
	usage := proto.Usage{
		InputTokens: int64(max(u.Prompt, u.Input)), OutputTokens: int64(max(u.Completion, u.Output)), TotalTokens: int64(u.Total),
		CacheReadTokens: int64(cache.Read), CacheWriteTokens: int64(cache.Write), CostUSD: u.dollars(),
	}
	if usage.InputTokens > 0 { // Gemini and xAI count thinking only in the total
		usage.OutputTokens = max(usage.OutputTokens, usage.TotalTokens-usage.InputTokens)
	}
	return usage
}

// bill is a server's own word on what a request cost.
type bill struct {
	Ticks   amount `json:"cost_in_usd_ticks"` // xAI
	Cost    amount `json:"cost"`              // OpenRouter, as are the rest
	OwnKey  bool   `json:"is_byok"`           // the provider bills the user's own key, on top of Cost
	Details struct {
		Upstream amount `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// dollars is 0 if the server does not give the whole cost.
func (b bill) dollars() float64 {
	const ticksPerDollar = 1e10
	switch {
	case !b.OwnKey:
		return float64(max(b.Cost, b.Ticks/ticksPerDollar))
	case b.Details.Upstream > 0:
		return float64(b.Cost + b.Details.Upstream)
	}
	return 0
}

// amount is a number, or 0 where a server uses the field's name for something else.
type amount float64

func (a *amount) UnmarshalJSON(data []byte) error {
	var number float64
	_ = json.Unmarshal(data, &number)
	*a = amount(max(number, 0))
	return nil
}

// count is a number of tokens, which JSON may write as 3000.0.
type count int64

func (c *count) UnmarshalJSON(data []byte) error {
	const most = 1 << 40 // so that no sum overflows
	var number float64
	err := json.Unmarshal(data, &number)
	*c = count(min(max(number, 0), most))
	return err
}
