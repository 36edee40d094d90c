package line

import (
	"slices"
	"strconv"
	"testing"
)

func TestAnEntryStandsOnTheNearestThatIsNotFailing(t *testing.T) {
	a := Entry{Parent: "tip", Commit: "a", State: Checking}
	for name, test := range map[string]struct {
		ahead []Entry
		want  []string // the tip, and what is stacked on it
	}{
		"a stack":                       {[]Entry{a, {Parent: "a", Commit: "b"}}, []string{"tip", "a", "b"}},
		"a failing entry":               {[]Entry{a, {Parent: "a", State: Failing}}, []string{"tip", "a"}},
		"only failing entries":          {[]Entry{{Parent: "tip", State: Failing}}, []string{"tip"}},
		"an entry that adds nothing":    {[]Entry{a, {Parent: "a", Commit: "a"}}, []string{"tip", "a"}},
		"an entry that has not built":   {[]Entry{a, {State: Waiting}}, []string{""}},
		"a commit that cannot travel":   {[]Entry{{Parent: "tip", State: Passed}}, []string{""}},
		"a commit on one that is gone":  {[]Entry{a, {Parent: "gone", Commit: "b", State: Passed}}, []string{""}},
		"a failure on one that is gone": {[]Entry{a, {Parent: "gone", State: Failing}}, []string{""}},
	} {
		f := Record{Tip: "tip", Entries: test.ahead}.footing(len(test.ahead))
		if got := append([]string{f.Tip}, f.Commits...); !slices.Equal(got, test.want) {
			t.Errorf("behind %s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestTheDepthHalvesOnAFailureAndGrowsOnALanding(t *testing.T) {
	var r Record
	var depths []int
	for _, exit := range []Exit{{}, {Landed: true}, {Failed: true}, {Failed: true}, {Failed: true}, {Landed: true}} {
		r = r.joined(Entry{ID: "a"}).without("a", exit).without("a", exit) // as after a write that had no answer
		depths = append(depths, r.Depth)
	}
	if want := []int{16, 17, 8, 4, 4, 5}; !slices.Equal(depths, want) {
		t.Errorf("got %v, want %v", depths, want)
	}
}

func TestOnlyTheHeadSaysWhereTheBranchIs(t *testing.T) {
	r := Record{}.joined(Entry{ID: "a"}).joined(Entry{ID: "b"}).joined(Entry{ID: "c"})
	r = r.with(Entry{ID: "a", Parent: "tip"}, true)
	r = r.with(Entry{ID: "b", Parent: "stale"}, true).without("c", Exit{Tip: "stale"})
	if r.Tip != "tip" {
		t.Errorf("the tip is %q", r.Tip)
	}
	if r = r.without("a", Exit{Tip: "landed"}); r.Tip != "landed" {
		t.Errorf("after a landing, the tip is %q", r.Tip)
	}
	if r = r.without("b", Exit{Tip: "last"}); r.Tip != "" {
		t.Errorf("an empty line has the tip %q", r.Tip)
	}
}

func TestAFullLineTakesNoMore(t *testing.T) {
	var r Record
	for n := range MostEntries + 1 {
		r = r.joined(Entry{ID: strconv.Itoa(n)}).joined(Entry{ID: "0"})
	}
	if len(r.Entries) != MostEntries || r.position(strconv.Itoa(MostEntries-1)) != MostEntries-1 {
		t.Errorf("the line has %d entries, and ends with %v", len(r.Entries), r.Entries[len(r.Entries)-1])
	}
}
