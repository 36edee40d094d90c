package model

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
)

// An error is where servers quote keys, so there all but the very shortest are removed.
const shortestQuotedKey = 4

// passOn writes a relay's reply to the program, and reports whether there was any.
func passOn(w http.ResponseWriter, reply *relay) (begun bool) {
	for part := range reply.parts() {
		if !begun {
			w.Header().Set("Content-Type", contentType(part))
		}
		begun = true
		// A program that has gone makes these fail at once.
		_, _ = io.WriteString(w, part)
		_ = http.NewResponseController(w).Flush()
	}
	return begun
}

func contentType(start string) string {
	if strings.HasPrefix(withoutSpace(start), "{") {
		return "application/json"
	}
	return "text/event-stream"
}

// passError tells the program why it gets no reply: in the server's own
// answer if there is one, since programs recover by its status and wording.
func (g *Gateway) passError(w http.ResponseWriter, err error) {
	failure, fromCall := errors.AsType[*Error](err)
	switch {
	case fromCall && failure.response != nil:
		g.passResponse(w, failure.response)
	case fromCall && failure.Temporary():
		refuse(w, http.StatusBadGateway, err)
	default:
		refuse(w, http.StatusBadRequest, err) // a status that programs do not retry
	}
}

func (g *Gateway) passResponse(w http.ResponseWriter, response *errorResponse) {
	keys := g.client.secrets
	for name, values := range response.header {
		if errorHeader.MatchString(name) {
			w.Header().Set(name, keys.remove(strings.Join(values, ", "), shortestQuotedKey))
		}
	}
	body := keys.remove(string(response.body), shortestQuotedKey)
	w.WriteHeader(response.status)
	_, _ = io.WriteString(w, keys.trimStart(body)) // the program may be gone
}

func refuse(w http.ResponseWriter, status int, err error) {
	problem := object{"type": "invalid_request_error", "message": err.Error()}
	if status >= http.StatusInternalServerError {
		problem["type"] = "api_error"
	}
	if errors.Is(err, ErrOverflow) {
		problem["code"] = "context_length_exceeded"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"type": "error", "error": problem}) // the program may be gone
}
