package markdown

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/document"
	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/retry"
	"github.com/coderunner/code-runner/internal/text"
)

// While an editor saves a file, it may be missing, empty or half written.
const (
	markTries = 8
	saveTime  = 25 * time.Millisecond
)

var (
	boxState   = lazyregexp.New(`\[` + states + `\]`)
	errChanged = errors.New("the file keeps changing, so its boxes are left as they are")
)

// Mark ticks or unticks a task's boxes, and those of its groups, in the file as it
// is now. It knows the task by its text, and writes nothing if that has been edited.
// It writes only the bytes of those boxes, in place, so the encoding, the line ends,
// links to the file and edits made since it was read all stay.
func Mark(path string, t Task, done bool) error {
	return retry.Policy{First: saveTime, Tries: markTries}.Do(context.Background(), func() error { return markOnce(path, t, done) })
}

func markOnce(path string, t Task, done bool) error {
	data, err := document.ReadFile(path, plan.MaxPartBytes)
	if err != nil {
		return err
	}
	marked, err := withMarks(data, filepath.Dir(path), t, done)
	if err != nil || bytes.Equal(marked, data) {
		return err
	}
	return patchFile(path, data, marked)
}

// withMarks returns a file's bytes as they are with a task's boxes set.
func withMarks(data []byte, folder string, t Task, done bool) ([]byte, error) {
	p, err := Read(data, folder)
	if err != nil {
		return nil, fmt.Errorf("the file is no longer a plan with task %s, so it is left as it is: %w", t.ID, err)
	}
	i, err := p.find(t)
	if err != nil {
		return nil, err
	}
	p.Tasks[i].Done = done
	boxes := slices.Clone(p.Tasks[i].Boxes)
	groupsDone := p.groupsDone()
	for _, group := range p.groupsOf(p.Tasks[i]) {
		if groupsDone[group.id] == done {
			boxes = append(boxes, group.index+1)
		}
	}
	return setBoxes(data, boxes, done)
}

// setBoxes sets the box on each of some lines, counted from 1.
func setBoxes(data []byte, boxes []int, done bool) ([]byte, error) {
	content, err := document.Text(data)
	if err != nil {
		return nil, err
	}
	state := " "
	if done {
		state = "x"
	}
	// The text has other line ends than the file, but the same brackets.
	encoding := text.Detect(data)
	pieces := strings.Split(encoding.Decode(data), "[")
	slices.Sort(boxes)
	passed := 0 // brackets
	for i, line := range strings.Split(content, "\n") {
		if _, chosen := slices.BinarySearch(boxes, i+1); chosen {
			line = plainProse(line)
			if at := ownBox(line); at != nil && strings.EqualFold(line[at[0]:at[1]], "[x]") != done {
				piece := &pieces[passed+strings.Count(line[:at[1]], "[")]
				*piece = state + (*piece)[1:]
			}
		}
		passed += strings.Count(line, "[")
	}
	return encoding.Encode(strings.Join(pieces, "[")), nil
}

// ownBox returns where a line's box is, or nil. A title may hold what looks like another.
func ownBox(line string) []int {
	all := boxState.FindAllStringIndex(line, -1)
	if len(all) == 0 {
		return nil
	}
	if h, ok := headOn(line, 1); ok && h.boxIsLast {
		return all[len(all)-1]
	}
	return all[0]
}

// patchFile writes the bytes in which marked differs from old, if the file still holds old.
// It never renames, so a save that replaces the file meanwhile wins, and the marking starts again.
func patchFile(path string, old, marked []byte) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	holdOffWriters(file)
	now, err := document.ReadAll(file, plan.MaxPartBytes)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, old) {
		return errChanged
	}
	for i := range marked {
		if marked[i] == old[i] {
			continue
		}
		if _, err := file.WriteAt(marked[i:i+1], int64(i)); err != nil {
			return err
		}
	}
	written, err := file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(path); err != nil || !os.SameFile(written, named) {
		return errChanged
	}
	return nil
}
