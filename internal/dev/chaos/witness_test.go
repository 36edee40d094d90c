package chaos

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
)

// checkKind is one of a job's two checks.
type checkKind string

const (
	definitionOfDone checkKind = "dod"
	blindTest        checkKind = "blind"
)

// sighting is what a check saw in its sandbox when it passed.
type sighting struct {
	job        string
	kind       checkKind
	head, tree string
	moves      int // how often the branch had moved by then
}

// witness hears from the checks themselves, so the audit need not believe a worker.
// They reach it as one of the sandbox's services.
type witness struct {
	address string
	moves   func() int

	mu   sync.Mutex
	seen []sighting
}

func newWitness(t *testing.T, r *remote) *witness {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	w := &witness{address: listener.Addr().String(), moves: func() int { return len(r.tips()) }}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go w.hear(conn)
		}
	}()
	return w
}

// command is the end of a check that has passed. It hashes the files with a new index, so that
// nothing that the worker has prepared can speak for them, and waits until it has been heard.
func (w *witness) command(jobID string, kind checkKind) string {
	return fmt.Sprintf(`export GIT_INDEX_FILE=.git/witness-$$ && git add -A && seen="$(git rev-parse HEAD) $(git write-tree)" &&
exec 9<>/dev/tcp/%s && echo "%s %s $seen" >&9 && read -r _ <&9`, strings.Replace(w.address, ":", "/", 1), jobID, kind)
}

func (w *witness) hear(conn net.Conn) {
	defer conn.Close()
	var s sighting
	if _, err := fmt.Fscanln(bufio.NewReader(conn), &s.job, &s.kind, &s.head, &s.tree); err != nil {
		return
	}
	s.moves = w.moves()
	w.mu.Lock()
	w.seen = append(w.seen, s)
	w.mu.Unlock()
	fmt.Fprintln(conn, "heard")
}

// sightings returns all that has been heard, by job and oldest first.
func (w *witness) sightings() map[string][]sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	byJob := map[string][]sighting{}
	for _, s := range w.seen {
		byJob[s.job] = append(byJob[s.job], s)
	}
	return byJob
}

// firstPass returns the first time that a check passed on exactly a commit's tree and parent.
// To a blind test git shows the commit itself, except under the first release.
func firstPass(seen []sighting, kind checkKind, c commit) (sighting, bool) {
	i := slices.IndexFunc(seen, func(s sighting) bool {
		return s.kind == kind && s.tree == c.tree && (s.head == c.parent || kind == blindTest && s.head == c.hash)
	})
	if i < 0 {
		return sighting{}, false
	}
	return seen[i], true
}
