package embedded

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
)

// serverLog passes the server's log on, and turns its fatal errors into ours.
type serverLog struct {
	log   hclog.Logger
	fatal chan string

	// writeFault is the first failed write since the store was opened. A stream takes no
	// more after one, and for some of them the log is the only place where the server says so.
	writeFault atomic.Pointer[string]

	// streamFault is a stream with sound metadata that could not be opened, which also shows only in the log.
	streamFault atomic.Pointer[streamFault]
}

type streamFault struct{ stream, cause string }

func newServerLog(log hclog.Logger) *serverLog {
	return &serverLog{log: log, fatal: make(chan string, 1)}
}

func (l *serverLog) Noticef(format string, v ...any) { l.write(hclog.Debug, format, v) }
func (l *serverLog) Warnf(format string, v ...any)   { l.write(hclog.Warn, format, v) }
func (l *serverLog) Errorf(format string, v ...any)  { l.write(hclog.Warn, format, v) }
func (l *serverLog) Debugf(string, ...any)           {}
func (l *serverLog) Tracef(string, ...any)           {}

func (l *serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, v...):
	default:
		l.write(hclog.Error, format, v)
	}
}

// Scripts wait for the worker's "ready", so the server may not say it.
var withoutReady = strings.NewReplacer("already ", "", "ready", "up")

func (l *serverLog) write(level hclog.Level, format string, v []any) {
	message := withoutReady.Replace(fmt.Sprintf(format, v...))
	if level >= hclog.Warn && strings.Contains(strings.ToLower(format), "critical write error") {
		l.writeFault.CompareAndSwap(nil, &message)
	}
	if strings.Contains(format, "Error recreating stream") && len(v) == 2 {
		l.streamFault.Store(&streamFault{stream: fmt.Sprint(v[0]), cause: fmt.Sprint(v[1])})
	}
	l.log.Log(level, message)
}
