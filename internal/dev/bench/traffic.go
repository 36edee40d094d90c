package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
)

// traffic is what an agent sent to its model, in bytes of request bodies.
type traffic struct {
	requests, first, total int
	// fresh leaves out the tools and messages with which the previous request also began.
	// It is what a prompt cache could not serve.
	fresh int

	previous []json.RawMessage
}

// add counts a Chat Completions request.
func (t *traffic) add(body []byte) {
	var request struct {
		Tools    json.RawMessage
		Messages []json.RawMessage
	}
	_ = json.Unmarshal(body, &request) // any other request is fresh as a whole
	parts := append([]json.RawMessage{request.Tools}, request.Messages...)
	repeated := 0
	for i, part := range parts {
		if i >= len(t.previous) || !bytes.Equal(part, t.previous[i]) {
			break
		}
		repeated += len(part)
	}
	if t.requests == 0 {
		t.first = len(body)
	}
	t.requests++
	t.total += len(body)
	t.fresh += len(body) - repeated
	t.previous = parts
}

// countTraffic gives work a base URL that leads to the one at modelURL, and counts what it sends there.
func countTraffic(modelURL string, work func(baseURL string) error) (traffic, error) {
	model, err := url.Parse(modelURL)
	if err != nil {
		return traffic{}, err
	}
	var mu sync.Mutex
	var sent traffic
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: model.Scheme, Host: model.Host})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the agent is gone
		}
		if r.Method == http.MethodPost {
			mu.Lock()
			sent.add(body)
			mu.Unlock()
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	err = work(server.URL + model.Path)
	server.Close() // which waits for every request
	return sent, err
}
