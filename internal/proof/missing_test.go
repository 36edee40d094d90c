package proof

import (
	"fmt"
	"testing"
)

func TestMissingNames(t *testing.T) {
	for output, want := range map[string]string{
		"ImportError: cannot import name 'mul' from 'calc' (/src/calc.py)":                                     "[mul]",
		"E   ModuleNotFoundError: No module named 'calc.extra'":                                                "[extra]",
		"./a_test.go:6:5: undefined: calc.Mul\n./a_test.go:7:5: undefined: Div":                                "[Mul Div]",
		"./a_test.go:6:7: c.Reset undefined (type *Cache has no field or method Reset)":                        "[Reset]",
		"SyntaxError: The requested module './calc.js' does not provide an export named 'mul'":                 "[mul]",
		"Error: Cannot find module '../lib/slugify.js'":                                                        "[slugify]",
		"error[E0432]: unresolved import `calc::mul`":                                                          "[mul]",
		"  symbol:   method mul(int,int)":                                                                      "[mul]",
		"./a_test.go:6:5: too many arguments in call to Add\nSyntaxError: invalid syntax\nassertion failed: x": "[]",
	} {
		if got := fmt.Sprint(missingNames(output)); got != want {
			t.Errorf("%q: got %s, want %s", output, got, want)
		}
	}
}

func TestOnlyAWholeWordIsAskedFor(t *testing.T) {
	if got := fmt.Sprint(notAskedFor([]string{"Mul", "mult", "div"}, "Add mul(a, b), to multiply and divide")); got != "[mult div]" {
		t.Errorf("got %s", got)
	}
}

func TestAHintKeepsNoValueOfItsTests(t *testing.T) {
	const tests, task = `assert parse("10 km") == 10000; assert parse("5 m") == 5`, `parse("5 m") fails`
	for hint, isKept := range map[string]bool{"Try other units than in 5 m.": true, "10 km is not read.": false, "It should be 10000.": false, "parse(x) is off": false, "Give 7.": false} {
		if got := discreet(hint, tests, task); (got == hint) != isKept {
			t.Errorf("%q became %q", hint, got)
		}
	}
}
