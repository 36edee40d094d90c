package tools

import "testing"

func TestElision(t *testing.T) {
	for _, line := range []string{
		"... rest unchanged ...", "# ... rest unchanged ...", "// ... existing code ...", "/* ... (rest of the file) */", "<!-- … remaining content … -->",
		"# Rest of the code remains the same", "// rest of file unchanged", "    # existing code here...", "{/* ... other imports ... */}", "// ... (unchanged)",
	} {
		if elision("", "a\n"+line+"\nb\n") == "" || elision(line, line) != "" {
			t.Errorf("%q should count, unless the file had it already", line)
		}
	}
	for _, line := range []string{
		"...", "...rest,", "const {a, ...rest} = b", "f(rest...)", `print("... rest unchanged")`, "# The rest of the list is sorted below.",
		"// Existing code relies on this order.", "// ... and the other way round", "# unchanged", "// Leave the rest unchanged if it fails.",
	} {
		if elision("", line) != "" {
			t.Errorf("%q is ordinary text", line)
		}
	}
}
