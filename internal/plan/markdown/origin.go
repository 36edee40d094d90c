package markdown

import (
	"fmt"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

// numbering matches what renumbering or ticking changes in a heading.
var numbering = lazyregexp.New(`^\D{0,12}\d[\d.]*|\[` + states + `\]`)

// origin tells a task from others with the same text, whatever their ids become.
type origin struct {
	// text is the task's own, and previous that of the task before it.
	text, previous string
	// under names its heading and its parent.
	under string
	// It is number nth of the twins tasks that have its text there.
	nth, twins int
	// unique says that no task elsewhere has its text either.
	unique bool
}

func (p *Plan) noteOrigins(page *page) {
	o := page.outline()
	names := make([]string, len(page.headings))
	for i, h := range page.headings {
		names[i] = numbering.ReplaceAllString(h.text[:min(len(h.text), 200)], "")
	}
	uses, twins := map[string]int{}, map[[2]string]int{}
	previous := ""
	for i, t := range p.Tasks {
		// Editors add and remove blank lines, and spaces at the ends of lines.
		text := strings.Join(strings.Fields(fmt.Sprint(t.Kind.ChangesFiles(), " ", t.Title, " ", blankBoxes(t.Body))), " ")
		found := origin{text: text, previous: previous}
		for _, h := range o.over(t) {
			found.under += names[h] + "\n"
		}
		if above := p.parents[t.parent]; above != nil {
			found.under += above.rest[:min(len(above.rest), 200)]
		}
		found.nth = twins[[2]string{text, found.under}]
		p.Tasks[i].origin = found
		twins[[2]string{text, found.under}]++
		uses[text]++
		previous = text
	}
	for i, t := range p.Tasks {
		p.Tasks[i].origin.twins = twins[[2]string{t.origin.text, t.origin.under}]
		p.Tasks[i].origin.unique = uses[t.origin.text] == 1
	}
}

// find returns the index of a task that was read from an earlier state of the file.
func (p *Plan) find(t Task) (int, error) {
	was := t.origin
	err := fmt.Errorf("task %s was edited or removed after the plan was read, so its box is left as it is", t.ID)
	for i, other := range p.Tasks {
		is := other.origin
		if is.text != was.text {
			continue
		}
		sameID, sameHeading, samePrevious := other.ID == t.ID, is.under == was.under, is.previous == was.previous
		switch {
		case was.unique && is.unique && sameID, sameHeading && was.twins == 1 && is.twins == 1:
			return i, nil
		case sameHeading && is.twins == was.twins && is.nth == was.nth && (sameID || samePrevious):
			return i, nil
		case sameHeading && is.twins > was.twins && sameID && samePrevious:
			return i, nil
		}
		err = fmt.Errorf("task %s has moved, and cannot be told from another with the same text, so its box is left as it is", t.ID)
	}
	return 0, err
}
