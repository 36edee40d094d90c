package mirror

import (
	"os"
	"syscall"
	"testing"

	"github.com/coderunner/code-runner/internal/dev/testenv"
)

// This test lowers a limit of the whole process, and so must not run in parallel.
func TestALackOfDescriptorsIsNoDamage(t *testing.T) {
	m := open(t, testenv.NewRepo(t, files{"a": "a"}))
	_, err := m.Branch(t.Context(), "main")
	check(t, err)
	_, err = m.Git().Run(t.Context(), "repack", "-adq")
	check(t, err)
	dir := gitDir(m.dir)
	packs := dir.packs()
	if len(packs) == 0 {
		t.Fatal("there is no pack")
	}

	var limit syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: limit.Max}))
	defer func() { check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	var held []*os.File
	for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
		defer file.Close()
		held = append(held, file)
	}
	for free := range 2 {
		if !dir.isRepository() || isDamagedPack(packs[0], true) {
			t.Errorf("with %d descriptors free: is a repository: %v, has a damaged pack: %v", free, dir.isRepository(), isDamagedPack(packs[0], true))
		}
		check(t, held[free].Close())
	}
}
