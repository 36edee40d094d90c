package model

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/coderunner/code-runner/internal/problem"
)

// maxReplyBytes leaves room for the longest replies, at some 300 bytes of framing a token.
const maxReplyBytes = 64 << 20

// errLastEvent is a decoder's word that the reply is over, whether or not the server hangs up.
var errLastEvent = errors.New("last event")

// readEvents hands take the data of each server-sent event, or the whole body
// if it is JSON, and nil for each comment. Content types are too often wrong to go by.
func readEvents(body io.Reader, take func(data []byte) error) error {
	limited := &io.LimitedReader{R: body, N: maxReplyBytes}
	err := splitEvents(bufio.NewReader(limited), take)
	switch {
	case limited.N == 0:
		return &Error{problem: problem.Problem{Cause: fmt.Sprintf("the reply is larger than %d MB", maxReplyBytes>>20), Fix: "set an output cap in params"}}
	case errors.Is(err, errLastEvent), errors.Is(err, io.EOF):
		return nil
	}
	return err
}

func splitEvents(reader *bufio.Reader, take func(data []byte) error) error {
	var data []byte
	first := true
	for {
		line, err := reader.ReadBytes('\n')
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if first && len(line) > 0 {
			first = false
			switch line[0] {
			case '{', '[':
				rest, err := io.ReadAll(reader)
				if err != nil {
					return err
				}
				return take(append(line, rest...))
			case '<':
				return &Error{problem: problem.Problem{Cause: "the server answered with a web page", Fix: "check base_url, which often ends in /v1"}}
			}
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		if string(field) == "error" { // older llama.cpp
			return serverError(0, value)
		}
		if bytes.HasPrefix(line, []byte(":")) {
			if err := take(nil); err != nil {
				return err
			}
		}
		// Some servers leave out the blank line between events.
		if len(data) > 0 && (len(line) == 0 || string(field) == "data" && json.Valid(data)) {
			if err := take(data); err != nil {
				return err
			}
			data = nil
		}
		if string(field) == "data" {
			data = append(data, bytes.TrimSpace(value)...)
		}
		if errors.Is(err, io.EOF) && len(data) > 0 {
			return take(data)
		}
		if err != nil {
			return err
		}
	}
}

// unmarshalEvent reads an event of any format. One that is a list is an error, as Gemini sends them.
func unmarshalEvent(data []byte, event any) error {
	var list []struct{ Error json.RawMessage }
	if bytes.HasPrefix(data, []byte("[")) && json.Unmarshal(data, &list) == nil && len(list) > 0 && present(list[0].Error) {
		return serverError(0, data)
	}
	if err := json.Unmarshal(data, event); err != nil {
		return malformed(err)
	}
	return nil
}
