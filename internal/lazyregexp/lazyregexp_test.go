package lazyregexp

import "testing"

func TestPatternIsCompiledOnFirstUse(t *testing.T) {
	inTest = false
	defer func() { inTest = true }()
	r := New(`b+`)
	if r.String() != `b+` || r.compiled != nil {
		t.Fatalf("%q was compiled before its use", r)
	}
	if got := r.FindString("abbc"); got != "bb" {
		t.Errorf("found %q, want bb", got)
	}
}

func TestBadPatternPanicsAtOnceInATest(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a bad pattern would go unnoticed until its first use")
		}
	}()
	New(`(`)
}
