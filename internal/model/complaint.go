package model

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// complaint is what a server says of a failure, in whichever shape.
type complaint struct {
	message string // for people
	// words are the fields that say what went wrong, one a line. They leave out the
	// fields that quote the request or the model, which could hold any phrase.
	words  string
	status int // if a numeric code is given
	wait   time.Duration
	output int // bytes that the model wrote in vain
}

type complaintFields struct {
	Error, Message, Detail    json.RawMessage
	Code, Type, Status, Param json.RawMessage
	Details                   json.RawMessage // Gemini
	Metadata                  json.RawMessage // OpenRouter
	FailedGeneration          json.RawMessage `json:"failed_generation"` // Groq
}

func readComplaint(body []byte) complaint {
	var list []json.RawMessage // Gemini
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		return readComplaint(list[0])
	}
	var fields complaintFields
	if json.Unmarshal(body, &fields) != nil {
		return plainComplaint(argumentText(body))
	}
	message := cmp.Or(argumentText(fields.Message), argumentText(fields.Detail))
	c := plainComplaint(cmp.Or(message, string(body)))
	if present(fields.Error) && message == "" {
		c = readComplaint(fields.Error)
	} else if present(fields.Error) {
		c.words += "\n" + readComplaint(fields.Error).words
	}
	code := argumentText(fields.Code)
	if status, err := strconv.Atoi(code); err == nil {
		c.status = cmp.Or(c.status, status)
	} else if code != "" && !strings.Contains(c.message, code) {
		c.message = code + ": " + c.message
	}
	c.words = strings.Join([]string{c.words, code, argumentText(fields.Type), argumentText(fields.Status), argumentText(fields.Param)}, "\n")
	c.output += len(fields.FailedGeneration)
	c.addDetails(fields.Details)
	c.addUpstream(fields.Metadata)
	return c
}

func plainComplaint(message string) complaint {
	return complaint{message: message, words: message, wait: readWait(providers().Waits.group(message))}
}

// addDetails reads the details of one of Google's errors.
func (c *complaint) addDetails(raw json.RawMessage) {
	var details []struct{ Reason, RetryDelay string }
	_ = json.Unmarshal(raw, &details) // other servers use the name for other things
	for _, detail := range details {
		c.words += "\n" + detail.Reason
		c.wait = max(c.wait, readWait(detail.RetryDelay))
	}
}

// addUpstream reads the error of the provider behind a router, which holds the real cause.
func (c *complaint) addUpstream(raw json.RawMessage) {
	var metadata struct{ Raw json.RawMessage }
	if json.Unmarshal(raw, &metadata) != nil || !present(metadata.Raw) {
		return
	}
	upstream := readComplaint([]byte(argumentText(metadata.Raw)))
	c.message += ": " + upstream.message
	c.words += "\n" + upstream.words
	c.wait = max(c.wait, upstream.wait)
}

var milliseconds = lazyregexp.New(`milliseconds?`)

// readWait reads a time such as "1m30.5s" or "20 ms". It is 0 for anything else.
func readWait(text string) time.Duration {
	text = milliseconds.ReplaceAllString(strings.ToLower(text), "ms")
	wait, _ := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	return wait
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }
