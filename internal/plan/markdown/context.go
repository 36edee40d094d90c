package markdown

import (
	"slices"
	"strconv"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/text"
)

const (
	maxSection = 8 << 10
	maxCites   = 100
)

// outline says which headings each line is under.
type outline struct {
	*page
	// above holds, for each heading, the one that it is under, or -1.
	above []int
}

func (p *page) outline() outline {
	o := outline{page: p, above: make([]int, len(p.headings))}
	for i, h := range p.headings {
		o.above[i] = i - 1
		for o.above[i] >= 0 && p.headings[o.above[i]].level >= h.level {
			o.above[i] = o.above[o.above[i]]
		}
	}
	return o
}

// over returns the headings that a task is under, innermost first.
func (o outline) over(t Task) (chain []int) {
	i, isHeading := slices.BinarySearchFunc(o.headings, t.Line-1, func(h heading, index int) int { return h.index - index })
	if isHeading {
		i = o.above[i]
	} else {
		i--
	}
	for ; i >= 0; i = o.above[i] {
		chain = append(chain, i)
	}
	return chain
}

// addContext gives each task the opening text of the headings that it is under, and
// the plan what comes before all of those. A title over every task is the plan's.
func (p *Plan) addContext(page *page) {
	o := page.outline()
	hasTitle := p.Title != "" && slices.Contains(o.over(p.Tasks[len(p.Tasks)-1]), 0)
	openings := map[int]string{}
	for i, t := range p.Tasks {
		start := t.Line - 1
		for _, group := range p.groupsOf(t) {
			start = min(start, group.index)
		}
		chain := o.over(t)
		if hasTitle && len(chain) > 0 && chain[len(chain)-1] == 0 {
			chain = chain[:len(chain)-1]
		}
		section := t.Section
		for _, h := range chain {
			if _, read := openings[h]; !read { // this is the first task under it
				openings[h] = o.opening(h, start)
			}
			section = joinTexts("\n\n", openings[h], section)
			start = min(start, page.headings[h].index)
		}
		p.Tasks[i].Section = section
		if i == 0 {
			p.Context = page.text(0, start)
		}
	}
}

// opening is a heading and its text, up to the next heading or else a line.
func (o outline) opening(h, limit int) string {
	if h+1 < len(o.headings) {
		limit = min(limit, o.headings[h+1].index)
	}
	return text.Clip(o.text(o.headings[h].index, limit), maxSection)
}

var (
	// numberedCites matches "_Requirements: 1.2, 3.1-3.4_", in the languages that Kiro often writes.
	numberedCites = lazyregexp.New(`(?im)(?:^[\s*+-]*|[_*(]|validates: )(?:requirements?|requisitos?|exigences?|anforderung(?:en)?|требования|需求|要件|요구사항)[*_]*[:：]?[*_ ]*(\d.*)`)
	numberedCite  = lazyregexp.New(`(?:^|[\s,;、，])(\d{1,3})(?:\.(\d{1,3})(?:\s*[-–~]\s*(?:(\d{1,3})\.)?(\d{1,3}))?)?`)
	namedCite     = lazyregexp.New(`(?:\b|_)((?:AC|FR|NFR|US|SC)-\d+(?:\.\d+)*)`)
)

// cites returns the requirements that a text names, with each range such as 1.2-1.4 written out.
func cites(text string) []string {
	var found []string
	add := func(id string) {
		if len(found) < maxCites && !slices.Contains(found, id) {
			found = append(found, id)
		}
	}
	for _, line := range numberedCites.FindAllStringSubmatch(text, maxCites) {
		for _, match := range numberedCite.FindAllStringSubmatch(line[1], maxCites) {
			add(strings.TrimSuffix(match[1]+"."+match[2], "."))
			if match[3] != "" && match[3] != match[1] {
				add(match[3] + "." + match[4])
				continue
			}
			first, _ := strconv.Atoi(match[2])
			last, _ := strconv.Atoi(match[4])
			for n := first + 1; n <= last && len(found) < maxCites; n++ {
				add(match[1] + "." + strconv.Itoa(n))
			}
		}
	}
	for _, match := range namedCite.FindAllStringSubmatch(text, -1) {
		add(match[1])
	}
	return found
}
