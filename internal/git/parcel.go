package git

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/coderunner/code-runner/internal/versioned"
)

const (
	parcelVersion = 1

	// mostParcelBytes bounds the files of a parcel, before they are compressed.
	mostParcelBytes = 4 << 20
)

// parcel is a commit as it travels to a host that has its parent. It holds no tree, since
// the parent's and the files give those. It is stored as JSON in gzip.
type parcel struct {
	Version int          `json:"version"`
	Commit  []byte       `json:"commit"` // the object itself, with any signature
	Files   []parcelFile `json:"files"`
}

type parcelFile struct {
	Path    []byte      `json:"path"` // which need not be UTF-8
	Old     parcelEntry `json:"old"`
	New     parcelEntry `json:"new"`
	Content []byte      `json:"content"`
}

type parcelEntry struct {
	Mode filemode.FileMode `json:"mode"`
	Hash string            `json:"hash"`
}

func packEntry(e Entry) parcelEntry { return parcelEntry{Mode: e.Mode, Hash: e.Hash.String()} }

func (e parcelEntry) entry() Entry { return Entry{Mode: e.Mode, Hash: plumbing.NewHash(e.Hash)} }

func hasBlob(e Entry) bool { return e.Exists() && e.Mode != filemode.Submodule }

// Pack returns all that a commit adds to its parent, for [Objects.Unpack].
func (o *Objects) Pack(hash string) ([]byte, error) {
	commit, err := o.Commit(hash)
	if err != nil {
		return nil, err
	}
	changes, err := o.Between(commit.Parent, hash)
	if err != nil {
		return nil, err
	}
	p := parcel{Version: parcelVersion}
	p.Commit, err = o.content(plumbing.CommitObject, plumbing.NewHash(hash))
	if err != nil {
		return nil, err
	}
	size := 0
	for _, change := range changes {
		file := parcelFile{Path: []byte(change.Path), Old: packEntry(change.Old), New: packEntry(change.New)}
		if hasBlob(change.New) {
			file.Content, err = o.Blob(change.New.Hash)
		}
		if err != nil {
			return nil, err
		}
		size += len(file.Content)
		if size > mostParcelBytes {
			return nil, fmt.Errorf("the files of commit %.12s have over %d bytes", hash, mostParcelBytes)
		}
		p.Files = append(p.Files, file)
	}

	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(zip).Encode(p), zip.Close())
	return packed.Bytes(), err
}

// Unpack stores the commit that a parcel holds, and fails unless that has this very hash.
// The commit is written last, so one that is there is whole.
func (o *Objects) Unpack(hash string, packed []byte) error {
	p, err := readParcel(packed)
	if err != nil {
		return fmt.Errorf("read the parcel of %.12s: %w", hash, err)
	}
	encoded := &plumbing.MemoryObject{}
	encoded.SetType(plumbing.CommitObject)
	_, _ = encoded.Write(p.Commit) // to memory
	var commit object.Commit
	if encoded.Hash().String() != hash || commit.Decode(encoded) != nil || len(commit.ParentHashes) != 1 {
		return fmt.Errorf("the parcel of %.12s holds another commit", hash)
	}
	tree, err := o.unpackFiles(commit.ParentHashes[0].String(), p.Files)
	if err != nil {
		return fmt.Errorf("unpack %.12s: %w", hash, err)
	}
	if tree != commit.TreeHash.String() {
		return fmt.Errorf("the files in the parcel of %.12s do not give its tree", hash)
	}
	_, err = o.writeContent(plumbing.CommitObject, p.Commit)
	return err
}

func readParcel(packed []byte) (p parcel, err error) {
	unzip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return parcel{}, err
	}
	data, err := io.ReadAll(io.LimitReader(unzip, 4*mostParcelBytes))
	if err != nil {
		return parcel{}, err
	}
	err = versioned.Decode(data, parcelVersion, &p)
	return p, err
}

// unpackFiles stores files, and returns the tree that they make of a commit's.
func (o *Objects) unpackFiles(parent string, files []parcelFile) (string, error) {
	base, err := o.Commit(parent)
	if err != nil {
		return "", err
	}
	changes := make([]Change, len(files))
	for i, file := range files {
		change := Change{Path: string(file.Path), Old: file.Old.entry(), New: file.New.entry()}
		if hasBlob(change.New) {
			change.New.Hash, err = o.WriteBlob(file.Content)
		}
		if err != nil {
			return "", err
		}
		changes[i] = change
	}
	return o.Rewrite(base.Tree, changes)
}
