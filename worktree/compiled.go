package worktree

import (
	"context"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/git"
)

// headBytes is how much of a file tells its kind. Git looks as far for a NUL.
const headBytes = 8000

// compiledKinds tells what compilers and linkers write by how a file starts. Only a file with
// a NUL in its head is looked up, so no ordinary text can match.
var compiledKinds = []struct {
	name string
	is   func(head string) bool
}{
	{"an ELF program or object file", startsWith("\x7fELF")},
	{"a Mach-O program or object file", startsWith("\xfe\xed\xfa\xce", "\xfe\xed\xfa\xcf", "\xce\xfa\xed\xfe", "\xcf\xfa\xed\xfe")},
	{"a Java class or a universal Mach-O program", startsWith("\xca\xfe\xba\xbe", "\xca\xfe\xba\xbf")},
	{"a Windows program", isPortableExecutable},
	{"a Windows object file", isCOFF},
	{"a library of object files", startsWith("!<arch>\n", "!<thin>\n")},
	{"a WebAssembly module", startsWith("\x00asm\x01\x00\x00\x00")},
	{"Python bytecode", isPythonBytecode},
	{"a Java archive", func(head string) bool { return holdsAt(head, 0, "PK\x03\x04") && holdsAt(head, 30, "META-INF/") }},
	{"Android bytecode", startsWith("dex\n03", "dex\n04")},
	{"Erlang bytecode", func(head string) bool { return holdsAt(head, 0, "FOR1") && holdsAt(head, 8, "BEAM") }},
	{"Lua bytecode", startsWith("\x1bLua")},
	{"LLVM bitcode", startsWith("BC\xc0\xde", "\xde\xc0\x17\x0b")},
	{"a precompiled header", startsWith("gpch")},
	{"a compiler's coverage data", startsWith("oncg", "adcg")},
	{"an object file of Rust or OCaml", startsWith("rust\x00\x00\x00", "Caml1999")},
}

// compiledKind says what a compiler made a file as, or returns "".
func compiledKind(head string) string {
	if !isBinary(head) {
		return ""
	}
	for _, kind := range compiledKinds {
		if kind.is(head) {
			return kind.name
		}
	}
	return ""
}

func isBinary(content string) bool {
	return strings.Contains(content[:min(len(content), headBytes)], "\x00")
}

func startsWith(marks ...string) func(string) bool {
	return func(head string) bool {
		for _, mark := range marks {
			if strings.HasPrefix(head, mark) {
				return true
			}
		}
		return false
	}
}

func holdsAt(head string, offset int, mark string) bool {
	return offset >= 0 && offset < len(head) && strings.HasPrefix(head[offset:], mark)
}

// isPortableExecutable follows the DOS header's pointer to the PE signature.
func isPortableExecutable(head string) bool {
	const pointer = 0x3c
	return holdsAt(head, 0, "MZ") && len(head) >= pointer+4 &&
		holdsAt(head, int(binary.LittleEndian.Uint32([]byte(head[pointer:pointer+4]))), "PE\x00\x00")
}

// isCOFF looks for a machine type, and for the name of a section straight after the header.
func isCOFF(head string) bool {
	return startsWith("\x64\x86", "\x4c\x01", "\x64\xaa")(head) && holdsAt(head, 16, "\x00\x00") && holdsAt(head, 20, ".")
}

// isPythonBytecode looks for a version that ends in CRLF, and for the flags of PEP 552.
func isPythonBytecode(head string) bool {
	return holdsAt(head, 2, "\r\n") && holdsAt(head, 5, "\x00\x00\x00") && head[4] <= 3
}

// refuseCompiled leaves out what a compiler wrote. A stale program can pass a test that its source would fail.
func (t *Task) refuseCompiled(ctx context.Context, fresh writes, refusals map[string]*DeniedError) {
	named := t.spec.Allow.Named()
	for at, w := range fresh {
		if refusal := refusals[at]; refusal != nil && !refusal.Widenable || slices.Contains(named, at) {
			continue
		}
		if kind := compiledKind(w.head()); kind != "" && !t.wasThere(at, fresh) && len(t.originals(ctx, w)) == 0 {
			refusals[at] = t.byProduct(at, "it is "+kind+", and what a compiler writes is kept only if the allowlist names that very path")
		}
	}
}

// wasThere reports whether a write only moves a file of the change's tree, or gives it another mode.
func (t *Task) wasThere(at string, fresh writes) bool {
	f, err := fresh[at].load()
	if err != nil {
		return false
	}
	for from, w := range fresh {
		if (from == at || w.deletes() && t.tracked().at(from).size == fresh[at].size()) && t.changedFile(from).content == f.content {
			return true
		}
	}
	return false
}

// originals lists the base's files of which a write is a copy. It may miss some.
func (t *Task) originals(ctx context.Context, w write) []string {
	f, err := w.load()
	if err != nil {
		return nil
	}
	hash := f.hash()
	if !t.source.mirror.Objects.Has(hash) { // which spares nearly every write the listing
		return nil
	}
	index, _ := git.ReadIndex(ctx, t.source.git(t.slot), nil)
	var paths []string
	for at, entry := range index {
		if entry.Hash == hash {
			paths = append(paths, at)
		}
	}
	return paths
}
