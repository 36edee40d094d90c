package worktree

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// A pooled checkout's index is our own, and always in version 2 of gitformat-index(5). It is
// handled here as bytes, since go-git takes ten times as long to decode a large one.
const (
	indexHeader = "DIRC\x00\x00\x00\x02" // the number of entries follows
	changedAt   = 0
	modeAt      = 24
	sizeAt      = 36
	flagsAt     = 60
	pathAt      = 62
	longPath    = 0xfff // in the flags, for a path of that length or more
)

var errBadIndex = errors.New("it is not a whole index of version 2")

// rawEntry is one entry of an index, as git wrote it.
type rawEntry []byte

func (e rawEntry) path() []byte {
	path := e[pathAt:]
	if length := binary.BigEndian.Uint16(e[flagsAt:]) & longPath; length < longPath {
		return path[:length]
	}
	return path[:bytes.IndexByte(path, 0)]
}

// changed is the file's ctime when git had written it. Some builds of git leave the nanoseconds at zero.
func (e rawEntry) changed() (seconds, nanoseconds uint32) {
	return binary.BigEndian.Uint32(e[changedAt:]), binary.BigEndian.Uint32(e[changedAt+4:])
}

func (e rawEntry) size() uint32 { return binary.BigEndian.Uint32(e[sizeAt:]) }

func (e rawEntry) isSubmodule() bool {
	return filemode.FileMode(binary.BigEndian.Uint32(e[modeAt:])) == filemode.Submodule
}

// rawIndex is the entries of an index, sorted by path.
type rawIndex []rawEntry

// readRawIndex passes over the index's extensions, which only spare git some work.
func readRawIndex(host string) (rawIndex, error) {
	data, err := os.ReadFile(host)
	if err != nil {
		return nil, err
	}
	data, known := bytes.CutPrefix(data, []byte(indexHeader))
	if !known || len(data) < 4+sha1.Size {
		return nil, fmt.Errorf("%s: %w", host, errBadIndex)
	}
	count := int(binary.BigEndian.Uint32(data))
	data = data[4 : len(data)-sha1.Size]
	index := make(rawIndex, 0, min(count, len(data)/pathAt))
	for range count {
		size := entrySize(data)
		if size == 0 {
			return nil, fmt.Errorf("%s: %w", host, errBadIndex)
		}
		index = append(index, data[:size])
		data = data[size:]
	}
	return index, nil
}

// entrySize returns 0 unless data starts with a whole entry.
func entrySize(data []byte) int {
	if len(data) <= pathAt {
		return 0
	}
	length := bytes.IndexByte(data[pathAt:], 0)
	size := (pathAt + length + 8) &^ 7 // with 1 to 8 zeros at its end
	// No other flag is set, as the checkout has no conflict and leaves no file out.
	if length <= 0 || size > len(data) || int(binary.BigEndian.Uint16(data[flagsAt:])) != min(length, longPath) {
		return 0
	}
	return size
}

// search returns the place of the first entry whose path is not before path, and whether it has that path.
func (x rawIndex) search(path []byte) (int, bool) {
	return slices.BinarySearchFunc(x, path, func(e rawEntry, path []byte) int { return bytes.Compare(e.path(), path) })
}

// under returns the entries in a folder, at any depth. The root is "".
func (x rawIndex) under(dir string) rawIndex {
	if dir == "" {
		return x
	}
	first, _ := x.search([]byte(dir + "/"))
	end, _ := x.search([]byte(dir + "0")) // the byte after the slash
	return x[first:end]
}

// split takes the entries of some paths out of the index.
func (x rawIndex) split(paths []string) (taken, rest rawIndex) {
	rest = make(rawIndex, 0, len(x))
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if i, found := x.search([]byte(path)); found {
			taken = append(taken, x[i])
			rest = append(rest, x[:i]...)
			x = x[i+1:]
		}
	}
	return taken, append(rest, x...)
}

// join returns the entries of two indexes that have no path in common.
func (x rawIndex) join(few rawIndex) rawIndex {
	all := make(rawIndex, 0, len(x)+len(few))
	for _, entry := range few {
		i, _ := x.search(entry.path())
		all = append(all, x[:i]...)
		all = append(all, entry)
		x = x[i:]
	}
	return append(all, x...)
}

// write replaces a file with the index.
func (x rawIndex) write(host string) error {
	file, err := os.Create(host)
	if err != nil {
		return err
	}
	sum := sha1.New()
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 128<<10) // which keeps its first error for Flush
	_, _ = out.Write(binary.BigEndian.AppendUint32([]byte(indexHeader), uint32(len(x))))
	for _, entry := range x {
		_, _ = out.Write(entry)
	}
	err = out.Flush()
	if err == nil {
		_, err = file.Write(sum.Sum(nil))
	}
	return errors.Join(err, file.Close())
}

// appendPaths appends the entries' paths, which share one allocation.
func (x rawIndex) appendPaths(paths []string) []string {
	size := 0
	for _, entry := range x {
		size += len(entry.path())
	}
	var all strings.Builder
	all.Grow(size)
	for _, entry := range x {
		start := all.Len()
		all.Write(entry.path())
		paths = append(paths, all.String()[start:])
	}
	return paths
}
