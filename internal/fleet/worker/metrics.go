package worker

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/coderunner/code-runner/proto"
)

type metrics struct {
	registry                  *prometheus.Registry
	jobs, calls, tokens, cost *prometheus.CounterVec
	reverts, handedBack       prometheus.Counter
	seconds                   *prometheus.HistogramVec
}

func newMetrics(w *Worker) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), queueDepth{w})
	with := promauto.With(prometheus.WrapRegistererWithPrefix("coderunner_", m.registry))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, value func() int) {
		with.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) })
	}
	m.jobs = counter("jobs_total", "Jobs that this worker ended.", "queue", "status", "reason")
	m.calls = counter("model_calls_total", "Requests to models.", "backend")
	m.tokens = counter("tokens_total", "Model tokens. The input count includes the cached ones.", "backend", "kind")
	m.cost = counter("cost_usd_total", "Model cost, for backends with a price.", "backend")
	m.reverts = counter("reverts_total", "Commits that were landed and then reverted.").WithLabelValues()
	m.handedBack = counter("handed_back_total", "Deliveries that went back to the queue with no outcome.").WithLabelValues()
	m.seconds = with.NewHistogramVec(prometheus.HistogramOpts{
		Name: "stage_seconds", Help: "Time in each stage of a job, and its total.", Buckets: prometheus.ExponentialBuckets(0.05, 3, 11),
	}, []string{"stage"})
	gauge("slots", "Jobs that this worker can run at once.", func() int { return w.slots.size })
	gauge("jobs_running", "Jobs that this worker is running.", func() int { return len(w.active.list()) })
	gauge("jobs_waiting", "Those of them that wait for a branch, and hold no slot.", w.slots.waiting)
	flag := func(name, help string, holds func() bool) {
		gauge(name, help, func() int {
			if holds() {
				return 1
			}
			return 0
		})
	}
	flag("nats_connected", "1 while connected to NATS.", w.client.IsConnected)
	flag("state_writable", "0 while this worker takes no jobs because it cannot write its state directory.", func() bool { return !w.health.lacksRoom() })
	flag("streams_writable", "0 while the fleet's streams are out of reach, gone or refusing writes.", func() bool { return !w.health.lacksStreams() })
	return m
}

func (m *metrics) ended(queue string, r *proto.Result) {
	m.jobs.WithLabelValues(queue, string(r.Status), string(r.Reason)).Inc()
	if r.SourceRollbackApplied {
		m.reverts.Inc()
	}
	for stage, ms := range r.Timings {
		m.seconds.WithLabelValues(stage).Observe(float64(ms) / 1000)
	}
	u := r.OwnUsage()
	if u.Calls == 0 {
		return // and Backend may be any text from the job, which must not become a label
	}
	m.calls.WithLabelValues(r.Backend).Add(float64(u.Calls))
	m.cost.WithLabelValues(r.Backend).Add(max(u.CostUSD, 0))
	for kind, count := range map[string]int64{
		"input": u.InputTokens, "output": u.OutputTokens, "cache_read": u.CacheReadTokens, "cache_write": u.CacheWriteTokens,
	} {
		m.tokens.WithLabelValues(r.Backend, kind).Add(float64(max(count, 0)))
	}
}

// queueDepth asks JetStream at each scrape.
type queueDepth struct{ worker *Worker }

var queueDepthDesc = prometheus.NewDesc("coderunner_queue_waiting", "Jobs in a queue that no worker has been given.", []string{"queue"}, nil)

func (queueDepth) Describe(out chan<- *prometheus.Desc) { out <- queueDepthDesc }

func (q queueDepth) Collect(out chan<- prometheus.Metric) {
	for queue, waiting := range q.worker.client.Undelivered(context.Background(), q.worker.queues) {
		out <- prometheus.MustNewConstMetric(queueDepthDesc, prometheus.GaugeValue, float64(waiting), queue)
	}
}
