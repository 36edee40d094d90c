package git

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1" //nolint:gosec // git's own checksum
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Trailer returns the checksum with which an index, a pack or a pack's index ends, or "" if it cannot be read.
func Trailer(file string) string {
	tail, _ := lastBytes(file, sha1.Size)
	return hex.EncodeToString(tail)
}

// lastBytes returns nothing for a file that is missing or too short.
func lastBytes(file string, count int64) ([]byte, error) {
	f, err := os.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return tailOf(f, count), nil
}

func tailOf(f *os.File, count int64) []byte {
	if _, err := f.Seek(-count, io.SeekEnd); err != nil {
		return nil
	}
	tail, _ := io.ReadAll(f)
	return tail
}

// PackIndex returns the path of a pack's index.
func PackIndex(pack string) string { return strings.TrimSuffix(pack, ".pack") + ".idx" }

// PackIsWhole reports, without reading them, whether a pack and its index were both written to their ends.
// An error means that one is there and could not be opened, and so says nothing of the content.
func PackIsWhole(pack string) (bool, error) {
	own, err := lastBytes(pack, sha1.Size)
	if err != nil {
		return false, err
	}
	indexed, err := lastBytes(PackIndex(pack), 2*sha1.Size)
	if err != nil {
		return false, err
	}
	return len(own) > 0 && bytes.HasPrefix(indexed, own) && !bytes.Equal(own, make([]byte, sha1.Size)), nil
}

// MatchesTrailer reports whether a file has the content of which its [Trailer] is the checksum.
// An error means that it could not be opened, and so says nothing of the content.
func MatchesTrailer(file string) (bool, error) {
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false, err
	}
	sum := hashOf(io.LimitReader(f, info.Size()-sha1.Size))
	return sum == hex.EncodeToString(tailOf(f, sha1.Size)) && info.Size() > sha1.Size, nil
}

// MatchesName is [MatchesTrailer] for a loose object, whose path is its checksum.
func MatchesName(file string) (bool, error) {
	f, err := os.Open(file)
	if err != nil {
		return false, err
	}
	defer f.Close()
	content, err := zlib.NewReader(f)
	return err == nil && hashOf(content) == filepath.Base(filepath.Dir(file))+filepath.Base(file), nil
}

// hashOf returns "" for what cannot be read to its end.
func hashOf(r io.Reader) string {
	sum := sha1.New() //nolint:gosec // git's own checksum
	if _, err := io.Copy(sum, r); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
