package terminal

import (
	"fmt"
	"strings"
	"time"

	"github.com/coderunner/code-runner/proto"
)

// Duration is d to the precision that a person waiting cares about.
func Duration(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", max(0, d.Seconds()))
	}
	return d.Round(time.Second).String()
}

// Spend is a usage's tokens and cost, or "" when no model was called.
func Spend(u proto.Usage) string {
	if u.TotalTokens == 0 || u.CostUSD <= 0 {
		return Tokens(u)
	}
	return Tokens(u) + ", " + Dollars(u.CostUSD)
}

// Dollars shows a small cost with more digits.
func Dollars(cost float64) string {
	if cost >= 0.1 || cost == 0 {
		return fmt.Sprintf("$%.2f", cost)
	}
	return fmt.Sprintf("$%.4f", cost)
}

// Tokens is a usage's tokens, or "" when no model was called.
func Tokens(u proto.Usage) string {
	var text string
	n := u.TotalTokens
	switch {
	case n == 0:
		return ""
	case n < 1000:
		text = fmt.Sprintf("%d tokens", n)
	case n < 999_950:
		text = fmt.Sprintf("%.1fk tokens", float64(n)/1e3)
	default:
		text = fmt.Sprintf("%.2fM tokens", float64(n)/1e6)
	}
	if u.Estimated {
		text = "about " + text
	}
	return text
}

// some names the first few items. Unlike text.List, it never counts just one more.
func some(items []string) string {
	const shown = 4
	if len(items) > shown+1 {
		return Line(fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown))
	}
	return Line(strings.Join(items, ", "))
}

func short(commit string) string {
	return Line(commit[:min(len(commit), 12)])
}
