package problem_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/coderunner/code-runner/internal/problem"
	"github.com/coderunner/code-runner/proto"
)

func TestWording(t *testing.T) {
	for _, test := range []struct {
		problem              problem.Problem
		err, warning, listed string
	}{
		{problem.Problem{Cause: "c"}, "c", "c", "c"},
		{problem.Problem{Cause: "c", Fix: "f"}, "c; f", "c; f", "c"},
		{problem.Problem{Cause: "c", Fix: "f", Separator: ": "}, "c: f", "c: f", "c"},
		{problem.Problem{Line: 3, Field: "a.b", Cause: "c", Fix: "f"}, "line 3: a.b: c; f", "line 3: c; f", "line 3: c"},
	} {
		p := &test.problem
		if p.Error() != test.err || p.Warning() != test.warning || p.FieldError() != (proto.FieldError{Field: p.Field, Error: test.listed, Fix: p.Fix}) {
			t.Errorf("want %q, got %q, %q and %+v", test.err, p.Error(), p.Warning(), p.FieldError())
		}
	}
}

func TestAProblemSurvivesWrapping(t *testing.T) {
	short := problem.New("short", "add more", "the file ends early (%w)", io.EOF)
	if !errors.Is(short, io.EOF) {
		t.Error("the cause is not wrapped")
	}
	plain := errors.New("plain; no fix")
	for _, test := range []struct {
		err  error
		code problem.Code
		all  []string
	}{
		{nil, "", nil},
		{plain, "", []string{"plain; no fix|"}},
		{fmt.Errorf("read: %w", short), "short", []string{"the file ends early (EOF)|add more"}},
		{errors.Join(plain, errors.Join(short, plain)), "short", []string{"plain; no fix|", "the file ends early (EOF)|add more", "plain; no fix|"}},
	} {
		var all []string
		for _, p := range problem.All(test.err) {
			all = append(all, p.Cause+"|"+p.Fix)
		}
		if code := problem.CodeOf(test.err); code != test.code || !slices.Equal(all, test.all) {
			t.Errorf("%v: got %q and %q", test.err, code, all)
		}
	}
}
