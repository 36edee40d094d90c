package agent

import (
	"fmt"

	"github.com/coderunner/code-runner/internal/config"
	"github.com/coderunner/code-runner/internal/model"
	"github.com/coderunner/code-runner/proto"
)

// ledger holds a job's budgets, where 0 means none, and its spend.
type ledger struct {
	maxTokens int64
	maxCost   float64
	spent     proto.Usage
}

// budgetError says that a budget cannot pay for the next call.
type budgetError struct{ field, detail string }

func (e *budgetError) Error() string {
	return fmt.Sprintf("%s cannot pay for another model call: %s", e.field, e.detail)
}

// admit refuses a call whose input alone, of about that many tokens, would
// break a budget. It counts three quarters of the estimate, so as not to refuse a
// call that would have fitted. Up to cached of them go at the price of a cache read.
func (l *ledger) admit(price *config.Price, tokens, cached int64) error {
	tokens = tokens * 3 / 4
	if l.maxTokens > 0 && l.spent.TotalTokens+tokens >= l.maxTokens {
		return &budgetError{"max_tokens", fmt.Sprintf("%d of %d tokens are spent, and its input needs %d or more", l.spent.TotalTokens, l.maxTokens, tokens)}
	}
	cost := model.Cost(price, proto.Usage{InputTokens: tokens, CacheReadTokens: min(cached, tokens)})
	if l.maxCost > 0 && l.spent.CostUSD+cost >= l.maxCost {
		return &budgetError{"max_cost_usd", fmt.Sprintf("$%.4f of $%.4f is spent, and its input costs $%.4f or more", l.spent.CostUSD, l.maxCost, cost)}
	}
	return nil
}

func (l *ledger) charge(usage proto.Usage) { l.spent = l.spent.Add(usage) }
