package worker

import "time"

// selfTestEvery spaces out the host's self-tests, each of which starts processes.
const selfTestEvery = time.Second

// checkHost returns why no job could finish on this host, and makes that known.
// It tests the host unless that has just been done.
func (w *Worker) checkHost() error {
	h := &w.health
	h.checkingHost.Lock()
	defer h.checkingHost.Unlock()
	if time.Since(h.hostChecked) >= selfTestEvery {
		fault := w.runner.CheckHost(w.lifetime)
		if w.lifetime.Err() == nil {
			w.setHost(fault)
		}
	}
	return h.hostFault()
}

// recheckHost tests only a host that has failed, so that a sound one pays nothing.
func (w *Worker) recheckHost() error {
	if w.health.hostFault() == nil {
		return nil
	}
	return w.checkHost()
}

// hostFailed takes the worker out for a self-test that a job has run.
func (w *Worker) hostFailed(fault error) {
	w.health.checkingHost.Lock()
	defer w.health.checkingHost.Unlock()
	w.setHost(fault)
}

// setHost needs checkingHost.
func (w *Worker) setHost(fault error) {
	h := &w.health
	h.hostChecked = time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	before := h.host
	h.host = fault
	switch {
	case before == nil && fault != nil:
		w.log.Error("taking no jobs until this host works again", "why", fault)
		w.active.notify()
	case before != nil && fault == nil:
		w.log.Info("this host works again; taking jobs")
		w.active.notify()
	}
}

func (h *health) hostFault() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.host
}
