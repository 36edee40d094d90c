package git

import (
	"crypto/sha1" //nolint:gosec // git's own checksum
	"encoding/binary"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Past these, git's own pack-objects is worth its start.
const (
	mostAddedObjects = 200
	mostAddedBytes   = 1 << 20
)

var errNotSmall = errors.New("the commits add too much, or are not a plain line")

// SmallPack returns a pack of all that some commits add to the commit has. It reports
// false unless that is little, and each commit has no parent or descends from has with no merge.
func (o *Objects) SmallPack(has string, commits ...string) ([]byte, bool) {
	p := &packer{objects: o, added: map[plumbing.Hash]bool{}, pack: []byte("PACK\x00\x00\x00\x02\x00\x00\x00\x00")}
	for _, commit := range commits {
		if p.addLine(plumbing.NewHash(commit), plumbing.NewHash(has)) != nil {
			return nil, false
		}
	}
	binary.BigEndian.PutUint32(p.pack[8:], uint32(len(p.added)))
	sum := sha1.Sum(p.pack) //nolint:gosec // git's own checksum
	return append(p.pack, sum[:]...), true
}

// packer builds a pack as gitformat-pack(5) has it, with no deltas.
type packer struct {
	objects *Objects
	added   map[plumbing.Hash]bool
	pack    []byte
}

// addLine adds a commit and its ancestors, up to has.
func (p *packer) addLine(hash, has plumbing.Hash) error {
	const mostCommits = 4
	for range mostCommits {
		if hash == has {
			return nil
		}
		var commit, parent object.Commit
		if err := p.objects.read(plumbing.CommitObject, hash, commit.Decode); err != nil {
			return err
		}
		if err := p.add(plumbing.CommitObject, hash); err != nil {
			return err
		}
		tree := folder(commit.TreeHash.String())
		switch {
		case len(commit.ParentHashes) == 0:
			return p.addEntry(Entry{}, tree)
		case len(commit.ParentHashes) > 1:
			return errNotSmall
		}
		hash = commit.ParentHashes[0]
		if err := p.objects.read(plumbing.CommitObject, hash, parent.Decode); err != nil {
			return err
		}
		if err := p.addEntry(folder(parent.TreeHash.String()), tree); err != nil {
			return err
		}
	}
	return errNotSmall
}

// addEntry adds what a file or folder holds, and the one that was in its place did not.
func (p *packer) addEntry(old, now Entry) error {
	switch {
	case old == now, !hasBlob(now):
		return nil
	case !now.IsDir():
		return p.add(plumbing.BlobObject, now.Hash)
	}
	if err := p.add(plumbing.TreeObject, now.Hash); err != nil {
		return err
	}
	before, err := p.objects.children(old)
	if err != nil {
		return err
	}
	after, err := p.objects.children(now)
	if err != nil {
		return err
	}
	for name, entry := range after {
		if err := p.addEntry(before[name], entry); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) add(kind plumbing.ObjectType, hash plumbing.Hash) error {
	if p.added[hash] {
		return nil
	}
	var content []byte
	err := p.objects.read(kind, hash, func(encoded plumbing.EncodedObject) error {
		r, err := encoded.Reader()
		if err != nil {
			return err
		}
		defer func() { _ = r.Close() }()
		content, err = io.ReadAll(io.LimitReader(r, mostAddedBytes+1))
		return err
	})
	switch {
	case err != nil:
		return err
	case len(p.added) == mostAddedObjects, len(p.pack)+len(content) > mostAddedBytes:
		return errNotSmall
	case plumbing.ComputeHash(kind, content) != hash: // the receiver would store it under another name
		return plumbing.ErrObjectNotFound
	}
	p.added[hash] = true
	size := uint64(len(content))
	header := byte(kind)<<4 | byte(size&0xf)
	if size>>4 == 0 {
		p.pack = append(p.pack, header)
	} else {
		p.pack = binary.AppendUvarint(append(p.pack, header|0x80), size>>4)
	}
	p.pack = appendStored(p.pack, content)
	return nil
}
