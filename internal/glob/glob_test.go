package glob

import "testing"

func TestBracketsAndBracesMayBePartOfAName(t *testing.T) {
	for _, test := range []struct {
		pattern, name string
		want          bool
	}{
		{"pages/[id].tsx", "pages/[id].tsx", true},
		{"pages/[id].tsx", "pages/i.tsx", true},
		{"pages/[id].tsx", "pages/id.tsx", false},
		{`pages/\[id\].tsx`, "pages/i.tsx", false},
		{"app/[...slug]/**", "app/[...slug]/a/page.tsx", true},
		{"app/[[...slug]]/*.{ts,tsx}", "app/[[...slug]]/page.tsx", true},
		{"app/(shop)/[id]/*.[jt]s", "app/(shop)/[id]/route.ts", true},
		{"**/[id].{ts,tsx}", "a/b/[id].ts", true},
		{"{{project.name}}/*.{py,md}", "{{project.name}}/a.py", true},
		{"{a,b}/*", "{a,b}/c", true},
		{"{a/b,c}/[id]/*", "a/b/[id]/x", true},
		{"odd[/*", "odd[/x", true},
	} {
		if got := Match(Readings(test.pattern), test.name); got != test.want {
			t.Errorf("%s on %s: got %v", test.pattern, test.name, got)
		}
	}
}

func TestACommaBesideAClassIsPartOfTheName(t *testing.T) {
	for name, want := range map[string]bool{"a,c": true, "[ab],c": true, "a": false, "c": false} {
		if got := Match(Readings("[ab],c"), name); got != want {
			t.Errorf("%s: matched is %v", name, got)
		}
	}
}
