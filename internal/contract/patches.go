package contract

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/coderunner/code-runner/internal/preflight"
)

const (
	// maxPatchBytes is the largest patch file, unless a job made it.
	maxPatchBytes = 64 << 20
	// MaxPatchesBytes bounds all of one job's patch files together.
	MaxPatchesBytes = 256 << 20
)

// patchReader reads the patches of one job, and reports those that it cannot.
type patchReader struct {
	host   Host
	in     Input
	report *preflight.Report
	total  int // bytes read from files so far
}

func (r *patchReader) read(field, pathOrText string) []byte {
	if isPatchText(pathOrText) {
		return []byte(pathOrText)
	}
	if r.host.refusesHome(field, pathOrText, r.report) {
		return nil
	}
	path := resolve(r.in.Location, pathOrText)
	readable := append([]string{r.host.Results}, r.host.Config.OutputRoots...)
	if r.in.Source.Root != "" {
		readable = append(readable, r.in.Source.Root)
	}
	switch {
	case r.host.Worker && !withinAny(path, readable):
		invalid(r.report, field, "put the patch's text in the job", "%s is outside the source, this worker's results and its output_roots", path)
		return nil
	case r.total > MaxPatchesBytes: // which has been reported
		return nil
	}
	limit := maxPatchBytes
	if withinAny(path, []string{r.host.Results}) { // a job's own patch holds both sides of its change
		limit = MaxPatchesBytes
	}
	patch, err := ReadPatchFile(path, limit)
	if err != nil {
		invalid(r.report, field, fmt.Sprintf("name a patch file of up to %d MiB on this host, or put the patch's text in the job", limit>>20), "%v", err)
	}
	r.total += len(patch)
	if r.total > MaxPatchesBytes {
		invalid(r.report, field, "commit some of them, and leave those out", "with %s, the job's patch files are larger than the limit of %d MiB in all", path, MaxPatchesBytes>>20)
	}
	return patch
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
	return patch.Bytes(), nil
}

func patchTooLarge(path string, limit int) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB for a patch file", path, limit>>20)
}
