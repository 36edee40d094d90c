package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
)

// Server serves scripts on a loopback port.
type Server struct {
	http *http.Server
	url  string

	mu      sync.Mutex
	scripts []*Script
	replies int
}

// Start listens on a free loopback port.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the scripted model: %w", err)
	}
	s := &Server{url: "http://" + listener.Addr().String() + "/v1"}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // it ends with Close
	return s, nil
}

// URL is the base_url of a backend, for any of the three formats.
func (s *Server) URL() string { return s.url }

// Close stops the server and hangs up on its clients.
func (s *Server) Close() { _ = s.http.Close() }

// Script serves the requests whose text holds marker; "" matches any. Of
// several matches the longest marker wins, and then the newest. The last Round
// repeats for ever.
func (s *Server) Script(marker string, rounds ...Round) *Script {
	return s.ScriptFor("", marker, rounds...)
}

// ScriptFor is Script for the requests of one role; "" matches any.
func (s *Server) ScriptFor(role, marker string, rounds ...Round) *Script {
	script := &Script{role: role, marker: marker, rounds: rounds, closing: map[string]string{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts = append(s.scripts, script)
	return script
}

// find returns a request's script, if any, and an id for the reply.
func (s *Server) find(role, text string) (found *Script, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, script := range s.scripts {
		if script.role != "" && script.role != role {
			continue
		}
		if (found == nil || len(script.marker) >= len(found.marker)) && strings.Contains(text, script.marker) {
			found = script
		}
	}
	s.replies++
	return found, fmt.Sprintf("scripted_%d", s.replies)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && path.Base(r.URL.Path) == "models" {
		_, _ = io.WriteString(w, `{"object":"list","data":[]}`)
		return
	}
	render, known := formats[path.Base(r.URL.Path)]
	var request object
	// Reading to the end lets net/http notice when the client hangs up.
	if body, err := io.ReadAll(r.Body); err != nil || !known || json.Unmarshal(body, &request) != nil {
		refuse(w, http.StatusNotFound, "not a request for a model")
		return
	}
	texts := stringsOf(request, nil)
	script, id := s.find(r.Header.Get("X-Code-Runner-Role"), strings.Join(texts, "\n"))
	if script == nil {
		refuse(w, http.StatusBadRequest, "no script matches this request")
		return
	}
	round := script.next(texts, id)
	if round.Before != nil {
		round.Before(r.Context())
	}
	if round.Status != 0 {
		refuse(w, round.Status, round.Text+" "+r.Header.Get("Authorization")+r.Header.Get("X-Api-Key"))
		return
	}
	whole, events := render(round, id)
	if request["stream"] != true {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, encode(whole))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, named := event["type"]; named {
			_, _ = fmt.Fprintf(w, "event: %s\n", name)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
	if whole["choices"] != nil {
		_, _ = io.WriteString(w, "data: [DONE]\n\n")
	}
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Retry-After-Ms", "1")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(object{"error": object{"message": message}}))
}

// stringsOf appends every string value in a JSON document.
func stringsOf(value any, texts []string) []string {
	switch value := value.(type) {
	case string:
		texts = append(texts, value)
	case []any:
		for _, item := range value {
			texts = stringsOf(item, texts)
		}
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			texts = stringsOf(value[name], texts)
		}
	}
	return texts
}
