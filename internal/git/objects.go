package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// EmptyTree is the hash of the tree with no entries.
const EmptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// Objects reads and writes the objects of a bare SHA-1 repository without
// starting a process. It is safe for concurrent use.
type Objects struct {
	// Missing, if set, fetches a tree or a blob that a partial clone lacks.
	Missing func(plumbing.Hash) error

	dir     string
	mu      sync.Mutex
	storage *filesystem.Storage
	recent  cache.Object
}

// OpenObjects returns the objects of the bare repository in dir.
func OpenObjects(dir string) *Objects {
	o := &Objects{dir: dir}
	o.reopen()
	return o
}

func (o *Objects) reopen() {
	o.recent = cache.NewObjectLRU(cache.MiByte)
	o.storage = filesystem.NewStorage(osfs.New(o.dir), o.recent)
}

// read hands an object to decode.
func (o *Objects) read(kind plumbing.ObjectType, hash plumbing.Hash, decode func(plumbing.EncodedObject) error) error {
	err := o.readPresent(kind, hash, decode)
	if o.Missing == nil || kind == plumbing.CommitObject || !errors.Is(err, plumbing.ErrObjectNotFound) {
		return err
	}
	if err := o.Missing(hash); err != nil {
		return err
	}
	return o.readPresent(kind, hash, decode)
}

// readPresent fetches nothing. go-git misses packs that were written after it opened the
// repository, so a miss opens it again. It also fails while git is adding or removing a
// pack's files, which takes a moment.
func (o *Objects) readPresent(kind plumbing.ObjectType, hash plumbing.Hash, decode func(plumbing.EncodedObject) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	once := func() error {
		// The storage opens a loose object's file even if it has the content, and trees are read over and over.
		if tree, known := o.recent.Get(hash); known && kind == plumbing.TreeObject && tree.Type() == kind {
			return decode(tree)
		}
		encoded, err := o.storage.EncodedObject(kind, hash)
		if err != nil {
			return err
		}
		return decode(encoded)
	}
	err := once()
	for _, pause := range []time.Duration{0, 5 * time.Millisecond, 100 * time.Millisecond} {
		if err == nil || pause > 0 && errors.Is(err, plumbing.ErrObjectNotFound) {
			break
		}
		time.Sleep(pause)
		o.reopen()
		err = once()
	}
	if err != nil {
		return fmt.Errorf("read %s %s: %w", kind, hash, err)
	}
	return nil
}

func (o *Objects) write(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := &plumbing.MemoryObject{}
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	hash, err := o.store(encoded)
	if errors.Is(err, fs.ErrNotExist) { // a repack has just removed the object's folder
		return o.store(encoded)
	}
	return hash, err
}

func (o *Objects) store(encoded *plumbing.MemoryObject) (plumbing.Hash, error) {
	if encoded.Size() > smallObject {
		return o.storage.SetEncodedObject(encoded)
	}
	r, _ := encoded.Reader() // of memory
	content, _ := io.ReadAll(r)
	hash := plumbing.ComputeHash(encoded.Type(), content)
	return hash, o.writeSmall(encoded.Type(), hash, content)
}

// Blob returns a file's stored content.
func (o *Objects) Blob(hash plumbing.Hash) ([]byte, error) {
	return o.content(plumbing.BlobObject, hash)
}

func (o *Objects) content(kind plumbing.ObjectType, hash plumbing.Hash) (content []byte, err error) {
	err = o.read(kind, hash, func(encoded plumbing.EncodedObject) error {
		r, err := encoded.Reader()
		if err != nil {
			return err
		}
		defer func() { _ = r.Close() }()
		content, err = io.ReadAll(r)
		return err
	})
	return content, err
}

// Has reports whether the repository holds a blob.
func (o *Objects) Has(hash plumbing.Hash) bool {
	return o.readPresent(plumbing.BlobObject, hash, func(plumbing.EncodedObject) error { return nil }) == nil
}

// WriteBlob stores content as it is.
func (o *Objects) WriteBlob(content []byte) (plumbing.Hash, error) {
	return o.writeContent(plumbing.BlobObject, content)
}

func (o *Objects) writeContent(kind plumbing.ObjectType, content []byte) (plumbing.Hash, error) {
	return o.write(func(encoded plumbing.EncodedObject) error {
		encoded.SetType(kind)
		w, err := encoded.Writer()
		if err != nil {
			return err
		}
		if _, err := w.Write(content); err != nil {
			return err
		}
		return w.Close()
	})
}

// Commit is what we need of a commit. Parent is its first parent, if any.
type Commit struct {
	Tree, Parent, Message string
}

// Signature is who made a commit, and when.
type Signature = object.Signature

// Commit reads a commit.
func (o *Objects) Commit(hash string) (Commit, error) {
	var c object.Commit
	if err := o.read(plumbing.CommitObject, plumbing.NewHash(hash), c.Decode); err != nil {
		return Commit{}, err
	}
	commit := Commit{Tree: c.TreeHash.String(), Message: c.Message}
	if len(c.ParentHashes) > 0 {
		commit.Parent = c.ParentHashes[0].String()
	}
	return commit, nil
}

// WriteCommit stores an unsigned commit.
func (o *Objects) WriteCommit(commit Commit, by Signature) (string, error) {
	c := object.Commit{Author: by, Committer: by, Message: commit.Message, TreeHash: plumbing.NewHash(commit.Tree)}
	if commit.Parent != "" {
		c.ParentHashes = []plumbing.Hash{plumbing.NewHash(commit.Parent)}
	}
	hash, err := o.write(c.Encode)
	return hash.String(), err
}

// Text returns what a regular file holds, and "" for anything else.
func (o *Objects) Text(e Entry) (string, error) {
	if !e.IsRegular() {
		return "", nil
	}
	content, err := o.Blob(e.Hash)
	return string(content), err
}
