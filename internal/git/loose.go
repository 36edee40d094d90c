package git

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"math"
	"os"
	"path/filepath"

	"github.com/go-git/go-git/v5/plumbing"
)

// smallObject is the size up to which an object fills one block of the disk, compressed or not.
// To set up a compressor takes several times as long as to write one.
const smallObject = 4000

// writeSmall stores a loose object, unless it is there.
func (o *Objects) writeSmall(kind plumbing.ObjectType, hash plumbing.Hash, content []byte) error {
	name := hash.String()
	file := filepath.Join(o.dir, "objects", name[:2], name[2:])
	if whole, _ := MatchesName(file); whole {
		return nil
	}
	if err := os.Mkdir(filepath.Dir(file), 0o755); err != nil && !os.IsExist(err) {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(file), "tmp_obj_")
	if err != nil {
		return err
	}
	header := fmt.Appendf(nil, "%s %d\x00", kind, len(content))
	_, err = draft.Write(appendStored(nil, append(header, content...)))
	err = errors.Join(err, draft.Chmod(0o444), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), file)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

// appendStored appends data as a zlib stream that does not compress it; see RFC 1950 and 1951.
func appendStored(stream, data []byte) []byte {
	stream = append(stream, 0x78, 0x01)
	for rest, last := data, byte(0); last == 0; {
		size := min(len(rest), math.MaxUint16)
		if size == len(rest) {
			last = 1
		}
		stream = append(stream, last)
		stream = binary.LittleEndian.AppendUint16(stream, uint16(size))
		stream = binary.LittleEndian.AppendUint16(stream, ^uint16(size))
		stream = append(stream, rest[:size]...)
		rest = rest[size:]
	}
	return binary.BigEndian.AppendUint32(stream, adler32.Checksum(data))
}
