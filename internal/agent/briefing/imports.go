package briefing

import (
	"path"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/testfile"
)

var (
	// quotedImport is JavaScript's, Ruby's, PHP's and C's.
	quotedImport = lazyregexp.New(`\b(?:from|import|require|require_relative|require_once|include)\s*\(?\s*['"]([^'"\s]+)['"]`)
	// dottedImport is Python's, Java's and Rust's. A Go import names a whole folder, so the names that a test uses say more.
	dottedImport = lazyregexp.New(`(?m)^\s*(?:from\s+([\w.]+)\s+import\s+\(?([\w, ]*)|(?:import(?:\s+static)?|use)\s+([\w.:]+)\s*(?:[;,{*]|as\b|$))`)
)

// imports returns the repository's source files that a test imports, or that a script names.
func (s *Survey) imports(test *file) (names []string) {
	const top = 8 << 10 // imports come first
	head := string(test.content[:min(len(test.content), top)])
	for _, m := range quotedImport.FindAllStringSubmatch(head, -1) {
		names = append(names, s.quotedModule(test, m[1])...)
	}
	slashed := strings.NewReplacer("::", "/", ".", "/")
	for _, m := range dottedImport.FindAllStringSubmatch(head, -1) {
		module := strings.Trim(slashed.Replace(m[1]+m[3]), "/")
		found := s.modules(test, module)
		if len(found) == 0 && strings.Contains(module, "/") { // the last part is a member
			found = s.modules(test, path.Dir(module))
		}
		if _, inCrate, nested := strings.Cut(module, "/"); len(found) == 0 && nested && path.Ext(test.name) == ".rs" {
			found = slices.Concat(s.modules(test, inCrate), s.modules(test, path.Dir(inCrate)))
		}
		names = append(names, found...)
		for _, member := range identifiers(m[2]) {
			names = append(names, s.modules(test, path.Join(module, member))...)
		}
	}
	if language(test.name) == language(".sh") {
		for _, m := range s.resolved(head, smallAllowlist) {
			names = append(names, m.path)
		}
	}
	var distinct []string
	for _, name := range names {
		if name != test.name && !slices.Contains(distinct, name) {
			distinct = append(distinct, name)
		}
	}
	return distinct
}

func (s *Survey) quotedModule(test *file, module string) []string {
	isRelative := strings.HasPrefix(module, ".")
	if !isRelative && (language(test.name) == language(".js") || language(test.name) == language(".go")) {
		return nil // a package
	}
	if language(module) != "" {
		module = strings.TrimSuffix(module, path.Ext(module)) // a.js may stand for a.ts, and a.h goes with a.c
	}
	if isRelative {
		module = path.Join(path.Dir(test.name), module)
	}
	return s.modules(test, module)
}

// modules returns the files nearest to a test, and in its language, whose paths end in a module's.
func (s *Survey) modules(test *file, module string) []string {
	const most = 2
	var found []string
	for _, inner := range []string{"", "__init__", "index", "mod"} {
		wanted := path.Join(module, inner)
		for _, name := range s.byStem()[path.Base(wanted)] {
			bare := strings.TrimSuffix(name, path.Ext(name))
			if language(name) == language(test.name) && strings.HasSuffix("/"+bare, "/"+wanted) && !isBorrowed(name) && !testfile.ByPath(name) {
				found = append(found, name)
			}
		}
	}
	found = bestBy(found, func(name string) int { return 100*closeness(test.name, name) - strings.Count(name, "/") })
	if len(found) > most {
		return nil
	}
	return found
}
