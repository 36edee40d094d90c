package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/coderunner/code-runner/internal/fleet"
)

var errLeftToOthers = errors.New("this host had no room for it before, and another has not tried it")

// handBackForRoom takes the worker out, and notes in the job's record where it found no room.
func (d *delivery) handBackForRoom(ctx context.Context, why error) error {
	w := d.worker
	w.rest(why)
	return d.claim.HandBackFor(ctx, fleet.NoRoom{Worker: w.name, Freed: w.runner.CheckRoom() == nil})
}

// handBackForHost is handBackForRoom for a host that has failed its self-test. It counts
// toward the same limit, so that a job which breaks every host ends too.
func (d *delivery) handBackForHost(ctx context.Context, why error) error {
	d.worker.hostFailed(why)
	return d.claim.HandBackFor(ctx, fleet.NoRoom{Worker: d.worker.name})
}

func (d *delivery) ranOutOfRoomHere() bool { return d.ranOutOfRoomOn(d.worker.name) }

func (d *delivery) ranOutOfRoomOn(worker string) bool {
	return slices.ContainsFunc(d.claim.NoRoom(), func(lack fleet.NoRoom) bool { return lack.Worker == worker })
}

// hasUntriedWorker reports whether some other worker could take the job, and has not run out of room for it.
func (d *delivery) hasUntriedWorker(ctx context.Context) bool {
	workers, err := d.worker.client.Workers(ctx)
	if err != nil {
		d.log.Debug("cannot look for a worker with more room", "error", err)
	}
	return slices.ContainsFunc(workers, func(other fleet.WorkerStatus) bool {
		takesJobs := !other.Draining && other.Fault == "" && slices.Contains(other.Queues, d.msg.Ticket.Queue)
		return takesJobs && other.Name != d.worker.name && !d.ranOutOfRoomOn(other.Name)
	})
}

// isLastTry reports whether the job is to end if it finds no room here either, so that one
// which fills every disk does not circle for ever. A host that stayed full without the
// job says little about it, and counts only toward the higher limit.
func (d *delivery) isLastTry(ctx context.Context) bool {
	lacks := d.claim.NoRoom()
	if len(lacks) >= fleet.MostNoRoom {
		return true
	}
	filled := 0
	for _, lack := range lacks {
		if lack.Freed {
			filled++
		}
	}
	return filled >= d.worker.settings.MaxAttempts && !d.hasUntriedWorker(ctx)
}
