package model

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"
)

func failedResponse(code, message string) http.HandlerFunc {
	return stream(`{"type":"response.created"}`, `{"type":"response.failed","response":{"error":{"code":"`+code+`","message":"`+message+`"}}}`)
}

func TestEveryKindInTheDataIsOneThatTheCodeKnows(t *testing.T) {
	for _, rule := range providers().Errors {
		if fixes[rule.Kind] == "" && rule.Kind != slip && rule.Kind != limited && rule.Kind != invalid {
			t.Errorf("unknown kind %q", rule.Kind)
		}
	}
}

func TestPolicyAndBillingCodesAreFinalAndFree(t *testing.T) {
	for code, want := range map[string]kind{
		"cyber_policy": blocked, "bio_policy": blocked, "misalignment_policy_violation": blocked, "data_residency_mismatch": blocked,
		"invalid_prompt": blocked, "credit_balance_exhausted": noQuota, "project_spend_limit_exceeded": noQuota,
		"organization_usage_limit_exceeded": noQuota, "invalid_image": invalid,
	} {
		w := newWire(t, dialects[1].backend(), failedResponse(code, "No."))
		reply, err := w.talk.Next(t.Context())
		failure, _ := errors.AsType[*Error](err)
		if failure.kind != want || w.count() != 1 || reply.Usage.Calls != 0 || !strings.Contains(err.Error(), code+": No.") {
			t.Errorf("%s: %d requests gave %q (%s) for %+v", code, w.count(), err, failure.kind, reply.Usage)
		}
	}
}

func TestErrorsShowTheServersOwnWords(t *testing.T) {
	const geminiKey = `[{"error":{"code":400,"message":"Bad.","status":"INVALID_ARGUMENT","details":[{"reason":"API_KEY_INVALID"}]}}]`
	for want, response := range map[string]http.HandlerFunc{
		"HTTP 400: Bad.; " + fixKey:                     respond(400, geminiKey),
		"the server reported: Bad.; " + fixKey:          respond(200, geminiKey),
		": the server reported: Bad.; " + fixKey:        stream(geminiKey),
		"HTTP 400: Provider returned error: no top_k":   respond(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"{\"error\":{\"message\":\"no top_k\"}}"}}}`),
		"HTTP 400: Provider returned error: in words":   respond(400, `{"error":{"message":"Provider returned error","metadata":{"raw":"in words"}}}`),
		`HTTP 422: [{"msg":"extra field"}]`:             respond(422, `{"detail":[{"msg":"extra field"}]}`),
		`"base_resp":"insufficient_quota"}; add credit`: respond(200, `{"choices":null,"base_resp":"insufficient_quota"}`),
		`HTTP 418: {"odd":"shape"}`:                     respond(418, `{"odd":"shape"}`),
		"HTTP 403: cyber_policy: No.; the provider's ":  respond(403, `{"error":{"code":"cyber_policy","message":"No."}}`),
	} {
		w := newWire(t, dialects[0].backend(), response)
		if failure := w.failure(t); !strings.Contains(failure.Error(), want) || w.count() != 1 {
			t.Errorf("after %d requests got %q, want %q", w.count(), failure, want)
		}
	}
}

func TestTextThatAnErrorQuotesDoesNotClassIt(t *testing.T) {
	w := newWire(t, dialects[0].backend(), respond(503, `{"error":{"message":"busy","request":"fix the invalid_api_key and prompt is too long errors"}}`))
	equal(t, w.failure(t).kind, temporary)
}

func TestAMalformedCallIsTheModelsSlip(t *testing.T) {
	const groq = `{"error":{"code":"tool_use_failed","message":"Failed to call a function.","failed_generation":"maximum context length"}}`
	for name, response := range map[string]http.HandlerFunc{
		"Groq":          respond(400, groq),
		"Groq's stream": stream(groq),
		"Ollama's JSON": respond(500, `{"error":{"message":"error parsing tool call: raw='{', err=unexpected end"}}`),
		"Ollama's XML":  respond(500, `{"error":{"message":"XML syntax error on line 3: element <parameter> closed by </function>"}}`),
		"llama.cpp":     stream(`{"error":{"code":500,"message":"Failed to parse input at pos 13: <tool_call>"}}`),
		"Gemini":        stream(finished("function_call_filter: MALFORMED_FUNCTION_CALL")...),
	} {
		w := newWire(t, dialects[0].backend(), response)
		if reply, err := w.talk.Next(t.Context()); !errors.Is(err, ErrSlip) || w.count() != 1 || reply.Usage.Calls != 1 {
			t.Errorf("%s: %d requests gave %v for %+v", name, w.count(), err, reply.Usage)
		}
	}
	// With a 400, it is the request that the server could not parse.
	equal(t, newWire(t, dialects[0].backend(), respond(400, `{"error":"unexpected end of JSON input"}`)).failure(t).kind, invalid)
}

func TestAProxysParseErrorIsNoSlip(t *testing.T) {
	w := newWire(t, dialects[0].backend(), respond(500, `{"error":"invalid character '<' looking for beginning of value"}`))
	equal(t, w.failure(t).kind, temporary)

	w = newWire(t, dialects[0].backend(), respond(500, `{"error":"unexpected end of JSON input"}`))
	w.talk = w.Start("No tools.", nil)
	equal(t, w.failure(t).kind, temporary)
}

func TestAWaitInTheBodyIsKept(t *testing.T) {
	for want, response := range map[time.Duration]http.HandlerFunc{
		41 * time.Second:         respond(429, `[{"error":{"code":429,"message":"You exceeded your current quota.","details":[{"retryDelay":"41s"}]}}]`),
		11054 * time.Millisecond: failedResponse("rate_limit_exceeded", "Please try again in 11.054s. Visit us."),
		90500 * time.Millisecond: respond(429, `{"error":{"message":"Please try again in 1m30.5s. See the docs."}}`),
		35 * time.Second:         respond(429, `{"error":{"message":"Please retry after 35 seconds."}}`),
		9 * time.Second:          respond(503, `Try again in 9000 milliseconds`),
		3 * time.Second:          respond(429, `Try again in 50s`, "Retry-After", "3"),
	} {
		w := newWire(t, dialects[1].backend(), response, stream(dialects[1].call...))
		w.reply(t)
		equal(t, w.waits, []time.Duration{want})
	}
}

func TestARateLimitIsWaitedOutForOverAMinute(t *testing.T) {
	for _, response := range []http.HandlerFunc{respond(429, ""), failedResponse("rate_limit_exceeded", "Please try again in 20ms.")} {
		w := newWire(t, dialects[1].backend(), response)
		equal(t, w.failure(t).Temporary(), true)
		var total time.Duration
		for _, wait := range w.waits {
			total += wait
		}
		if total < 80*time.Second {
			t.Errorf("waited only %v", w.waits)
		}
	}
}
