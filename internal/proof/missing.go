package proof

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

// missingName holds the words in which compilers and loaders name what a program lacks. NAME
// stands for a name, which may be qualified, and MODULE for a module's name or path.
var missingName = anyOf(
	`cannot import name 'NAME'`, `No module named 'MODULE'`, `(?:module|type object) '[\w.]+' has no attribute 'NAME'`, `name 'NAME' is not defined`, // Python
	`undefined: NAME`, `has no field or method NAME`, `unknown field NAME in struct`, // Go
	`no required module provides package MODULE;`, `package MODULE is not in std`, `MODULE: no non-test Go files`,
	`does not provide an export named 'NAME'`, `Named export 'NAME' not found`, `Cannot find (?:module|package) 'MODULE'`, // JavaScript
	`Failed to (?:resolve import "MODULE"|load url MODULE )`,
	`has no exported member (?:named )?'NAME'`, `Property 'NAME' does not exist`, `Cannot find name 'NAME'`, // TypeScript
	"cannot find [a-z, ]+ `NAME`", "unresolved import `NAME`", "no [a-z ]+ named `NAME` found", "has no field named `NAME`", // Rust
	`symbol: +(?:class|method|variable) NAME`, `Unresolved reference:? '?NAME`, // Java, Kotlin
	`uninitialized constant NAME`, `cannot load such file -- MODULE`, // Ruby
	"undefined reference to [`']NAME", `implicit declaration of function ['‘]NAME`, `['‘]NAME['’] was not declared`, `undeclared (?:identifier|function) 'NAME'`, // C, C++
	`does not contain a definition for 'NAME'`, `The (?:type or namespace )?name 'NAME' (?:does not exist|could not be found)`, // C#
)

// anyOf compiles the forms on first use, since that takes milliseconds and few commands need them.
func anyOf(forms ...string) func() []*regexp.Regexp {
	return sync.OnceValue(func() (all []*regexp.Regexp) {
		expand := strings.NewReplacer("NAME", `(?P<name>[\pL\pN_$.:]+)`, "MODULE", `(?P<module>[^\s'";:]+)`)
		for _, form := range forms {
			all = append(all, regexp.MustCompile(expand.Replace(form)))
		}
		return all
	})
}

var sourceExtension = lazyregexp.New(`\.([cm]?[jt]sx?|rb)$`)

// missingNames returns the names that an output says are lacking, each without what qualifies it.
func missingNames(output string) []string {
	output = text.Plain(output)
	var names []string
	for _, form := range missingName() {
		for _, match := range form.FindAllStringSubmatch(output, -1) {
			name := sourceExtension.ReplaceAllString(path.Base(strings.Join(match[1:], "")), "")
			name = strings.TrimRight(name, ".:")
			names = append(names, name[strings.LastIndexAny(name, ".:")+1:])
		}
	}
	return text.Unique(names)
}

// notAskedFor returns the names that the task's text lacks. Letter case does not count, since Go spells mul as Mul.
func notAskedFor(names []string, task string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return text.HasWord(task, name) })
}
