package worker

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// serve starts the HTTP endpoints if the config asks for them. Otherwise metricsURL is empty.
func (w *Worker) serve() (metricsURL string, stop func(), err error) {
	if w.settings.MetricsListen == "" {
		return "", func() {}, nil
	}
	listener, err := new(net.ListenConfig).Listen(w.accepting, "tcp", w.settings.MetricsListen)
	if err != nil {
		cause := strings.ReplaceAll(err.Error(), "already ", "") // since scripts wait for the word "ready"
		return "", nil, fmt.Errorf("serve metrics: %s: choose another address with --metrics", cause)
	}
	server := &http.Server{Handler: w.endpoints(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			w.log.Warn("metrics are no longer served", "error", err)
		}
	})
	return "http://" + listener.Addr().String() + "/metrics", func() {
		_ = server.Close()
		serving.Wait()
	}, nil
}

func (w *Worker) endpoints() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(w.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(out http.ResponseWriter, _ *http.Request) { fmt.Fprintln(out, "ok") })
	mux.HandleFunc("GET /readyz", w.readiness)
	return mux
}

func (w *Worker) readiness(out http.ResponseWriter, _ *http.Request) {
	if err := w.whyNotReady(); err != nil {
		http.Error(out, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(out, "ok")
}

// whyNotReady looks afresh, and returns nil only if a job could finish here.
func (w *Worker) whyNotReady() error {
	switch {
	case !w.ready.Load():
		return errors.New("starting")
	case w.isDraining():
		return errors.New("draining")
	}
	if err := w.checkDisk(); err != nil {
		return err
	}
	if err := w.checkHost(); err != nil {
		return err
	}
	return w.checkNATS(w.lifetime)
}
