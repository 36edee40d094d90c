package model

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
)

// stepwise sends its parts in turn. It waits for next between them, and stops if its client leaves.
func stepwise(next <-chan struct{}, parts ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i, part := range parts {
			if i > 0 {
				select {
				case <-next:
				case <-r.Context().Done():
					return
				}
			}
			_, _ = io.WriteString(w, part)
			w.(http.Flusher).Flush()
		}
	}
}

func expect(t *testing.T, body io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(body, got); err != nil || string(got) != want {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

func TestGatewayStreamsAReplyAsItComes(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		next := make(chan struct{})
		parts := []string{framed(d.call[0]), d.keepAlive, framed(d.call[1:]...)}
		w := newWire(t, d.backend(), stepwise(next, parts...))
		g := w.Gateway(t.Context(), &testMeter{})
		response := ask(t, g, "POST", w.path, `{"stream":true}`)
		defer func() { _ = response.Body.Close() }()
		equal(t, response.Header.Get("Content-Type"), "text/event-stream")
		for i, part := range parts {
			if i > 0 {
				next <- struct{}{}
			}
			expect(t, response.Body, part)
		}
		equal(t, g.Close(), nil)
	})
}

func TestRelayHidesAKeyHoweverItIsSplit(t *testing.T) {
	var keys secrets
	keys.add(testKey)
	for _, reply := range []string{framed(`{"text":"`+testKey+`"}`, `[DONE]`), `{"text":"` + testKey + `"}`} {
		for size := 1; size < len(reply); size++ {
			r := newRelay(keys)
			var got strings.Builder
			for rest := reply; rest != ""; rest = rest[min(size, len(rest)):] {
				_, _ = io.WriteString(r, rest[:min(size, len(rest))])
			}
			r.end(nil)
			for part := range r.parts() {
				got.WriteString(part)
			}
			equal(t, got.String(), strings.Replace(reply, testKey, redacted, 1))
		}
	}
}

func TestAProgramThatStopsListeningIsStillMetered(t *testing.T) {
	for name, hangsUp := range map[string]bool{"it hangs up": true, "it stops reading": false} {
		t.Run(name, func(t *testing.T) {
			d, next := dialects[0], make(chan struct{})
			rest := strings.Repeat(d.keepAlive, 2000) + framed(d.call[1:]...)
			w, meter := newWire(t, d.backend(), stepwise(next, framed(d.call[0]), rest), stream(d.call...)), &testMeter{}
			g := w.Gateway(t.Context(), meter)
			response := ask(t, g, "POST", w.path, "{}")
			defer func() { _ = response.Body.Close() }()
			if hangsUp {
				_ = response.Body.Close()
			}
			close(next)
			through(t, g, "POST", w.path, "{}")
			equal(t, g.Close(), nil)
			equal(t, meter.replies, []Reply{looking, looking})
		})
	}
}

func TestRelayHoldsTheEndOfAReplyUntilItIsJudged(t *testing.T) {
	for i, beforeEnd := range []int{3, 3, 6} {
		events := dialects[i].call
		for failure, want := range map[error]string{nil: framed(events[beforeEnd:]...), io.ErrUnexpectedEOF: ""} {
			r := newRelay(nil)
			_, _ = io.WriteString(r, framed(events...))
			equal(t, r.next(), framed(events[:beforeEnd]...))
			r.end(failure)
			equal(t, r.next(), want)
		}
	}
}

func TestAProgramSeesAStreamFail(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		start := framed(d.call[0])
		for sent, want := range map[string]string{
			start + `data: {"text":"` + testKey[:15]: start,
			start + framed(d.rateLimited):            start + framed(d.rateLimited),
		} {
			w, meter := newWire(t, d.backend(), respond(200, sent), stream(d.call...)), &testMeter{}
			g := w.Gateway(t.Context(), meter)
			response := ask(t, g, "POST", w.path, "{}")
			got, err := io.ReadAll(response.Body)
			_ = response.Body.Close()
			equal(t, string(got), want)
			equal(t, errors.Is(err, io.ErrUnexpectedEOF), want == start)
			equal(t, errors.Is(g.Close(), ErrBrokenOff), true)
			equal(t, w.count(), 1)
			equal(t, meter.replies[0].Usage.InputTokens > 0, true)
		}
	})
}

func TestAWholeReplyThatBreaksOffIsAnErrorThatProgramsRetry(t *testing.T) {
	d := dialects[0]
	w := newWire(t, d.backend(), respond(200, d.whole[:len(d.whole)-9]))
	g := w.Gateway(t.Context(), &testMeter{})
	status, _ := through(t, g, "POST", w.path, "{}")
	equal(t, status, http.StatusBadGateway)
	equal(t, g.Close() != nil, true)
}

func TestAnAbandonedCallIsCharged(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, begun := range []bool{true, false} {
			arrived := make(chan struct{})
			w := newWire(t, d.backend(), func(out http.ResponseWriter, r *http.Request) {
				close(arrived)
				if begun {
					stepwise(nil, d.keepAlive)(out, r)
				}
				<-r.Context().Done()
			})
			meter := &testMeter{}
			g := w.Gateway(t.Context(), meter)
			conn, err := g.Dial(t.Context())
			equal(t, err, nil)
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.BaseURL(1)+w.path, strings.NewReader("{}"))
			equal(t, request.Write(conn), nil)
			<-arrived
			if begun {
				_, _ = bufio.NewReader(conn).ReadString('\n')
			}
			equal(t, g.Close(), nil)
			if usage := meter.replies[0].Usage; usage.InputTokens == 0 || usage.Calls != 1 || !usage.Estimated {
				t.Errorf("begun: %t: charged %+v", begun, usage)
			}
		}
	})
}
