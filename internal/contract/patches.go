package contract

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/coderunner/code-runner/internal/jobfile"
	"github.com/coderunner/code-runner/internal/preflight"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	// maxPatchBytes is the largest patch file, unless a job made it.
	maxPatchBytes = 64 << 20
	// MaxPatchesBytes bounds all of one job's patch files together.
	MaxPatchesBytes = 256 << 20
)

// patchFile is a patch that a job names by its path.
type patchFile struct {
	field, path string
	limit       int
	into        *[]byte
}

// readPatches fills in the contract's patches, and reports those that it cannot. If
// the files are too large together, it reads none of them.
func (h Host) readPatches(c *Contract, report *preflight.Report) {
	files := h.patchFiles(c, report)
	total := 0
	for _, file := range files {
		info, err := os.Stat(file.path)
		if err == nil && info.Size() <= int64(file.limit) { // any other is refused by itself
			total += int(info.Size())
		}
		if total > MaxPatchesBytes {
			invalid(report, file.field, "commit some of them, and leave those out",
				"with %s, the job's patch files are larger than the limit of %d MiB in all", file.path, MaxPatchesBytes>>20)
			return
		}
	}
	for _, file := range files {
		patch, err := ReadPatchFile(file.path, file.limit)
		if err != nil {
			invalid(report, file.field, fmt.Sprintf("name a patch file of up to %d MiB on this host, or put the patch's text in the job", file.limit>>20), "%v", err)
		}
		*file.into = patch
	}
}

// patchFiles fills in the patches that are given as text, and returns the files that this host lets the job read.
func (h Host) patchFiles(c *Contract, report *preflight.Report) (files []patchFile) {
	readable := append([]string{h.Results}, h.Config.OutputRoots...)
	if c.Source.Root != "" {
		readable = append(readable, c.Source.Root)
	}
	add := func(field, pathOrText string, into *[]byte) {
		if pathOrText == "" || h.refusesHome(field, pathOrText, report) {
			return
		}
		if isPatchText(pathOrText) {
			*into = []byte(pathOrText)
			return
		}
		path := resolve(c.Location, pathOrText)
		switch {
		case h.Bound && !withinAny(path, readable):
			fix := fmt.Sprintf("put the patch's text in the job, which may take %d MiB in all; a larger file must be in one of those folders", jobfile.MaxBytes>>20)
			invalid(report, field, fix, "%s is outside the source, this worker's results and its output_roots", path)
		case withinAny(path, []string{h.Results}): // a job's own patch holds both sides of its change
			files = append(files, patchFile{field, path, MaxPatchesBytes, into})
		default:
			files = append(files, patchFile{field, path, maxPatchBytes, into})
		}
	}
	addEach := func(field string, patches []string) [][]byte {
		all := make([][]byte, len(patches))
		for i, patch := range patches {
			add(fmt.Sprintf("%s[%d]", field, i), patch, &all[i])
		}
		return all
	}
	c.BasePatches = addEach("base_patches", c.Job.BasePatches)
	add("new_tests", c.Job.NewTests, &c.NewTests)
	if c.Job.Retry != nil {
		c.Earlier = addEach("retry_from.patches", c.Job.Retry.Patches)
	}
	add("patch", c.Job.Patch, &c.Patch)
	return files
}

func isPatchText(pathOrText string) bool { return strings.Contains(pathOrText, "\n") }

// ReadPatchFile returns a regular file of at most limit bytes. It refuses any other without
// reading it, so a pipe that nobody writes to cannot hold it up.
func ReadPatchFile(path string, limit int) ([]byte, error) {
	if path == os.DevNull {
		return nil, nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is a folder, a pipe or a device, and not a file", path)
	case info.Size() > int64(limit):
		return nil, patchTooLarge(path, limit)
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a pipe may have taken its place since
	if err != nil {
		return nil, err
	}
	defer file.Close()
	patch := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := patch.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return nil, err
	}
	if patch.Len() > limit { // it is still growing, or its size is not known beforehand
		return nil, patchTooLarge(path, limit)
	}
	return text.Unmarked(patch.Bytes()), nil
}

func patchTooLarge(path string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB for a patch file", path, limit>>20)
}
