package fleet

import (
	"encoding/json"

	"github.com/coderunner/code-runner/internal/text"
	"github.com/coderunner/code-runner/proto"
)

const cutWarning = "this result was cut to fit a NATS message; the whole of it is the result.json artifact"

// resultLimit leaves room for the record around a result, and for the base64 in
// which JetStream reads a message back.
func (c *Client) resultLimit() int { return min(int(c.nc.MaxPayload())/2, 512<<10) }

// fit encodes r in at most limit bytes, giving up first what a planner needs
// least. The verdict, ids and commits always stay.
func fit(r *proto.Result, limit int) ([]byte, error) {
	data, err := json.Marshal(r)
	if err != nil || len(data) <= limit {
		return data, err
	}
	var cut proto.Result // a deep copy
	if err := json.Unmarshal(data, &cut); err != nil {
		return nil, err
	}
	for _, step := range []func(){
		func() { shorten(&cut, 200, 2000) },
		func() { shorten(&cut, 20, 200) },
		func() { dropLarge(&cut, limit/4) },
		func() { shorten(&cut, 1, 100); dropLarge(&cut, 0) },
	} {
		step()
		marked := cut
		marked.Warnings = append([]string{cutWarning}, cut.Warnings...)
		data, err = json.Marshal(&marked)
		if err != nil || len(data) <= limit {
			break
		}
	}
	return data, err
}

// shorten cuts every list to so many items, and every text to so many bytes.
func shorten(r *proto.Result, items, bytes int) {
	texts := func(texts ...*string) {
		for _, s := range texts {
			*s = text.Clip(*s, bytes)
		}
	}
	lists := func(lists ...*[]string) {
		for _, list := range lists {
			*list = head(*list, items)
			for i := range *list {
				texts(&(*list)[i])
			}
		}
	}
	texts(&r.Title, &r.Error, &r.Answer, &r.Backend, &r.Branch, &r.Source)
	lists(&r.FixedTests, &r.ChangedPaths, &r.Warnings, &r.ModelWritten)
	r.UntestedHunks = head(r.UntestedHunks, items)
	for i := range r.UntestedHunks {
		texts(&r.UntestedHunks[i].Path)
	}
	b := r.Baseline
	if b != nil {
		texts(&b.OutputTail)
		lists(&b.FailingTests)
	}
	if g := r.RegressionCheck; g != nil {
		lists(&g.Broken, &g.AlreadyFailing, &g.Flaky)
	}
	r.BlindTests.Checks = head(r.BlindTests.Checks, items)
	for i := range r.BlindTests.Checks {
		texts(&r.BlindTests.Checks[i].Name)
	}
	r.RoundDetails = r.RoundDetails[max(len(r.RoundDetails)-items, 0):]
	for i := range r.RoundDetails {
		round := &r.RoundDetails[i]
		texts(&round.Strategy, &round.Backend, &round.StdoutTail, &round.StderrTail)
		lists(&round.ChangedPaths, &round.DeniedPaths, &round.FailingTests)
	}
	c := r.CourseCorrection
	if c != nil {
		e := &c.Evidence
		texts(&c.Rationale, &e.Expected, &e.Output)
		lists(&e.DeniedPaths, &e.ChangedPaths, &e.DirtyPaths, &e.ConflictPaths, &e.FailingTests, &e.FixedTests, &e.FailedBlindTests, &e.Tried)
		c.Errors = head(c.Errors, items)
		for i := range c.Errors {
			texts(&c.Errors[i].Field, &c.Errors[i].Error, &c.Errors[i].Fix)
		}
	}
}

// dropLarge removes the parts that are of use only when whole, if they pass size.
func dropLarge(r *proto.Result, size int) {
	if len(r.Metadata) > size {
		r.Metadata = nil
	}
	if proposal, _ := json.Marshal(r.Proposal); len(proposal) > size { // strings always encode
		r.Proposal = nil
	}
	if plan, _ := json.Marshal(r.PlanProposal); len(plan) > size {
		r.PlanProposal = nil
	}
	c := r.CourseCorrection
	if c == nil {
		return
	}
	if len(c.PlanPatch) > size {
		c.PlanPatch = nil
	}
	total := 0
	for _, task := range c.SplitTasks {
		total += len(task)
	}
	if total > size {
		c.SplitTasks = []json.RawMessage{}
	}
}

func head[T any](list []T, n int) []T { return list[:min(len(list), n)] }
