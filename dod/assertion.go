package dod

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/problem"
)

// form is the kind of an assertion.
type form int

const (
	exitIs form = iota
	exitIsNot
	contains
	notContains
	stdoutRegex
	stderrRegex
	jsonHasKeys
	testsPassed
	bareText
	description
)

// assertion is one condition on a finished command.
type assertion struct {
	form   form
	typed  string
	text   string
	number int
	regex  *regexp.Regexp
	keys   []string
}

var (
	prefixed = map[string]form{
		"contains": contains, "not_contains": notContains, "json_has_keys": jsonHasKeys,
		"stdout_regex": stdoutRegex, "stderr_regex": stderrRegex,
	}
	exitForm  = lazyregexp.New(`^exit_code\s*(==|!=)\s*(\d{1,3})$`)
	testsForm = lazyregexp.New(`^tests_passed\s*>=\s*(\d{1,9})$`)
	wordForm  = lazyregexp.New(`^(?:Returns|Prints)\s+(\S+)$`)

	// Near misses are errors: read as text they could never pass, and read as a description they always would.
	nearExit   = lazyregexp.New(`(?i)^(exit_code\b|(exit[ -]?code|exit_status|return_?code)\s*[=!<>])`)
	nearTests  = lazyregexp.New(`(?i)^(tests_passed\b|test_passed\b|tests[ -]?passed\s*[=!<>])`)
	nearPrefix = lazyregexp.New(`(?i)^((not[_ -]?|!)?contains?|(std(out|err)[_ -]?|output_)(regexp?|contains)|regexp?|json[_ -]?has[_ -]?keys?)\s*:|` +
		`^(not_contains|std(out|err)_regex|json_has_keys)\b`)
)

// parseAssertion reads one assertion about command. A problem's cause continues a
// sentence that starts with the assertion.
func parseAssertion(typed, command string) (assertion, *problem.Problem) {
	typed = strings.TrimSpace(typed)
	a := assertion{typed: typed}
	if !utf8.ValidString(typed) {
		return a, badCheck("save the job as UTF-8", "is not valid UTF-8")
	}
	if name, value, ok := strings.Cut(typed, ":"); ok {
		if form, known := prefixed[name]; known {
			a.form = form
			return a.withValue(name, strings.TrimSpace(value))
		}
	}
	if m := exitForm.FindStringSubmatch(typed); m != nil {
		a.form = exitIs
		if m[1] == "!=" {
			a.form = exitIsNot
		}
		a.number, _ = strconv.Atoi(m[2])
		if a.number <= 255 {
			return a, nil
		}
	}
	if m := testsForm.FindStringSubmatch(typed); m != nil {
		a.form = testsPassed
		a.number, _ = strconv.Atoi(m[1])
		return a, nil
	}
	switch {
	case nearExit.MatchString(typed):
		return a, badCheck(`write "exit_code == N" or "exit_code != N", with N from 0 to 255, and use a list for several conditions`, "is malformed")
	case nearTests.MatchString(typed):
		return a, badCheck(`write "tests_passed >= N", with a whole number N`, "is malformed")
	case nearPrefix.MatchString(typed):
		return a, badCheck(`start it with exactly "contains:", "not_contains:", "stdout_regex:", "stderr_regex:" or "json_has_keys:"`, "is malformed")
	}
	a.form = bareText
	a.text = typed
	if m := wordForm.FindStringSubmatch(typed); m != nil {
		a.text = unquote(m[1])
	} else if isDescription(typed, command) {
		a.form = description
	}
	a.regex = textPattern(a.text)
	return a, nil
}

func (a assertion) withValue(name, value string) (assertion, *problem.Problem) {
	a.text = value
	if value == "" {
		return a, badCheck(fmt.Sprintf("write what to look for after %q", name+":"), "has nothing after the colon")
	}
	switch a.form {
	case stdoutRegex, stderrRegex:
		_, err := regexp.Compile(value) // alone first, so that the error quotes only what was typed
		if err == nil {
			a.regex, err = regexp.Compile("(?m)" + value)
		}
		if err != nil {
			return a, badCheck("use RE2 syntax, which has no look-around or back-references, or use contains: for plain text", "has a bad pattern (%w)", err)
		}
	case jsonHasKeys:
		for key := range strings.SplitSeq(value, ",") {
			key = strings.TrimSpace(key)
			if key == "" {
				return a, badCheck(`write "json_has_keys:a,b"`, "has an empty key")
			}
			a.keys = append(a.keys, key)
		}
	}
	return a, nil
}

// isDescription tells a sentence about the outcome from text that the command prints.
func isDescription(text, command string) bool {
	words := len(strings.Fields(text))
	first, _ := utf8.DecodeRuneInString(text)
	return !strings.Contains(command, text) && (words >= 5 || words >= 2 && unicode.IsUpper(first))
}

func unquote(word string) string {
	if n := len(word); n > 2 && word[0] == word[n-1] && strings.ContainsAny(word[:1], "\"'`") {
		return word[1 : n-1]
	}
	return word
}

// textPattern matches text in any letter case. A number at either end must be
// whole, so that "3 passed" is found neither in "13 passed" nor "5" in "0.5".
func textPattern(text string) *regexp.Regexp {
	pattern := regexp.QuoteMeta(text)
	isDigit := func(c byte) bool { return c >= '0' && c <= '9' }
	if text != "" && isDigit(text[0]) {
		pattern = `(?:^|[^\w.-]|(?:^|\D)\.|\w-)` + pattern
	}
	if text != "" && isDigit(text[len(text)-1]) {
		pattern += `(?:$|[^\w.]|\.(?:$|\D))`
	}
	return regexp.MustCompile("(?i)" + pattern)
}

// aboutExit reports whether the assertion replaces the default of exit status 0.
func (a assertion) aboutExit() bool { return a.form == exitIs || a.form == exitIsNot }

func (a assertion) acceptsExit(code int) bool {
	return !a.aboutExit() || (code == a.number) == (a.form == exitIs)
}

// unmet returns why the output does not meet the assertion, or "".
func (a assertion) unmet(run Run) string {
	switch a.form {
	case contains:
		if !strings.Contains(run.Output, a.text) {
			return fmt.Sprintf("the output does not contain %q", a.text)
		}
	case bareText:
		if !a.regex.MatchString(run.Output) {
			return fmt.Sprintf("the output does not contain %q", a.text)
		}
	case notContains:
		if strings.Contains(run.Output, a.text) || strings.Contains(run.Stdout, a.text) || strings.Contains(run.Stderr, a.text) {
			return fmt.Sprintf("the output contains %q", a.text)
		}
		if run.Truncated {
			return fmt.Sprintf("the output was too long to keep whole, so it may contain %q: make the command print less", a.text)
		}
	case stdoutRegex:
		if !a.regex.MatchString(run.Stdout) {
			return fmt.Sprintf("stdout does not match %#q", a.text)
		}
	case stderrRegex:
		if !a.regex.MatchString(run.Stderr) {
			return fmt.Sprintf("stderr does not match %#q", a.text)
		}
	case jsonHasKeys:
		return missingKeys(run.Stdout, a.keys)
	}
	return ""
}

func missingKeys(stdout string, keys []string) string {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(strings.TrimPrefix(stdout, "\ufeff")), &object); err != nil || object == nil {
		return "stdout is not a JSON object"
	}
	for _, key := range keys {
		if _, ok := object[key]; !ok {
			return fmt.Sprintf("the JSON object on stdout has no key %q", key)
		}
	}
	return ""
}
