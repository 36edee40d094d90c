package embedded

import (
	"context"
	"math"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/coderunner/code-runner/internal/background"
	"github.com/coderunner/code-runner/internal/retry"
)

// memoryBudget holds a busy server's buffers and index, and the jobs beside them.
const memoryBudget = 96 << 20

// LimitMemory keeps this process's memory within a budget until stop, unless GOMEMLIMIT
// has set one. JetStream holds a buffer of 8 MB for each busy stream, and the collector
// would let as much garbage pile up again. If what is in use outgrows the budget, as a
// large job may, the limit follows a quarter above it, so that the collector never thrashes.
func LimitMemory() (stop func()) {
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		return func() {}
	}
	stopFollowing := background.Start(context.Background(), func(ctx context.Context) {
		for pause := time.Duration(0); retry.Sleep(ctx, pause) == nil; pause = 250 * time.Millisecond {
			debug.SetMemoryLimit(max(memoryBudget, memoryInUse()*5/4))
		}
	})
	return func() {
		stopFollowing()
		debug.SetMemoryLimit(math.MaxInt64)
	}
}

// memoryInUse is what the last collection found alive, and what the runtime holds beside the heap.
func memoryInUse() (bytes int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/stacks:bytes"},
		{Name: "/memory/classes/metadata/mspan/inuse:bytes"},
		{Name: "/memory/classes/metadata/other:bytes"},
		{Name: "/memory/classes/other:bytes"},
	}
	metrics.Read(samples)
	for _, sample := range samples {
		bytes += int64(sample.Value.Uint64())
	}
	return bytes
}
