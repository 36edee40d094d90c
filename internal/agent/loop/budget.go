package loop

import (
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

// Budget holds the limits on spending, where 0 means none, and the spend so far.
type Budget struct {
	MaxTokens  int64
	MaxCostUSD float64
	Spent      proto.Usage
}

// BudgetError says that a budget cannot pay for the next call.
type BudgetError struct {
	Limit  string // max_tokens or max_cost_usd
	detail string
}

func (e *BudgetError) Error() string {
	return fmt.Sprintf("%s cannot pay for another model call: %s", e.Limit, e.detail)
}

// admit refuses a call whose input alone, of about that many tokens, would
// break a budget. It counts three quarters of the estimate, so as not to refuse a
// call that would have fitted. Up to cached of them go at the price of a cache read.
func (b *Budget) admit(price *config.Price, tokens, cached int64) error {
	tokens = tokens * 3 / 4
	if b.MaxTokens > 0 && b.Spent.TotalTokens+tokens >= b.MaxTokens {
		return &BudgetError{"max_tokens", fmt.Sprintf("%d of %d tokens are spent, and its input needs %d or more", b.Spent.TotalTokens, b.MaxTokens, tokens)}
	}
	cost := model.Cost(price, proto.Usage{InputTokens: tokens, CacheReadTokens: min(cached, tokens)})
	if b.MaxCostUSD > 0 && b.Spent.CostUSD+cost >= b.MaxCostUSD {
		return &BudgetError{"max_cost_usd", fmt.Sprintf("$%.4f of $%.4f is spent, and its input costs $%.4f or more", b.Spent.CostUSD, b.MaxCostUSD, cost)}
	}
	return nil
}

// admitRepeat is admit for another try at a call, whose failed tries have spent
// that much and are not charged yet.
func (b *Budget) admitRepeat(price *config.Price, spent proto.Usage) error {
	after := *b
	after.charge(spent)
	tokens := spent.InputTokens / int64(spent.Calls)
	return after.admit(price, tokens, tokens)
}

func (b *Budget) charge(usage proto.Usage) { b.Spent = b.Spent.Add(usage) }
