package embedded_test

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	. "github.com/coderunner/code-runner/internal/dev/fleettest"
	"github.com/coderunner/code-runner/internal/fleet/embedded"
)

func TestTheMemoryLimitLeavesLittleGarbageAndFollowsWhatIsInUse(t *testing.T) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		t.Skip("GOMEMLIMIT is set")
	}
	stop := embedded.LimitMemory()
	defer stop()
	for _, size := range []uint64{64 << 20, 256 << 20} {
		held := make([]byte, size)
		runtime.GC()
		Eventually(t, "the collector to aim a little above what is in use", func() bool {
			goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
			metrics.Read(goal)
			return goal[0].Value.Uint64() > size*9/8 && goal[0].Value.Uint64() < size*3/2
		})
		runtime.KeepAlive(held)
	}
}
