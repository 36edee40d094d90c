package markdown

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/coderunner/code-runner/internal/lazyregexp"
	"github.com/coderunner/code-runner/internal/plan"
	"github.com/coderunner/code-runner/internal/text"
)

const maxParts = 200

// Block is one TDDAB block, or a Step block, which has Actions in place of Tests.
type Block struct {
	ID, Title string
	Part      string // one of Plan.Parts, or empty
	Line      int

	Intro    string
	Tests    []string
	Actions  []string
	Guidance string
	// Commands are the success criteria that only ask for a command to pass, and
	// Criteria all the others.
	Commands, Criteria []string
}

var (
	blockID    = lazyregexp.New(`^\d{2,}-[a-z0-9]+(?:-[a-z0-9]+)*$`)
	idOf       = lazyregexp.New(`\bid\s*=\s*(?:["“]([^"”]*)["”]|'([^']*)'|([^\s>]+))`)
	blockTitle = lazyregexp.New(`^\s*#{1,4}\s+(?i:TDDAB|Step)[- ]?[\w.]*\s*[:–—-]\s*(.*\S)`)
	// passes matches how a criterion ends when it only asks for exit status 0.
	passes = lazyregexp.New(`(?i)(?:\s+(?:still\s+)?(?:pass(?:es)?|succeeds|is green|exits (?:with )?(?:code |status )?0)\.?|\s*)$`)
)

func (p *Plan) readBlocks(page *page, folder string) {
	top := place{plan: p, line: 1}
	elements := page.elements(top, 0, len(page.lines), "mission", "files", "block")
	p.leaveOutOfBlocks(top, page, elements)
	for _, e := range elements {
		at := top.on(e.index + 1)
		switch e.name {
		case "mission":
			p.Context = strings.TrimSpace(p.Context + "\n\n" + e.text)
		case "block":
			p.readBlock(at, page, e)
		case "files":
			for _, name := range listed(e.text, "") {
				p.readPart(at, folder, strings.Trim(link.ReplaceAllStringFunc(name, linkTarget), "`"))
			}
		}
	}
	if p.Context == "" {
		top.fail("say in <mission>...</mission> what the whole plan is for", "the plan has no mission")
	}
	if len(p.Blocks) == 0 && !slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Problem.Line > 1 }) {
		top.fail(`add a <block id="01-name">, or name the files that hold them in <files>`, "the plan has no block")
	}
}

func linkTarget(link string) string { return link[strings.LastIndex(link, "](")+2 : len(link)-1] }

// readPart reads the blocks of a file that an index names.
func (p *Plan) readPart(at place, folder, name string) {
	name = filepath.Clean(name)
	switch {
	case !filepath.IsLocal(name):
		at.fail("move it there, and give its path from that folder", "%q is outside the index's folder", name)
		return
	case slices.Contains(p.Parts, name):
		at.fail("list it once", "%q is listed twice", name)
		return
	case len(p.Parts) == maxParts:
		at.fail("split the plan", "%q is past the limit of %d files", name, maxParts)
		return
	}
	page, err := p.loadPart(folder, name)
	if err != nil {
		at.fail("list only plan files that lie in the index's folder", "%q cannot be read: %v", name, err)
		return
	}
	p.Parts = append(p.Parts, name)
	top := place{plan: p, part: name, line: 1}
	before := len(p.Blocks)
	elements := page.elements(top, 0, len(page.lines), "mission", "files", "block")
	p.leaveOutOfBlocks(top, page, elements)
	for _, e := range elements {
		switch e.name {
		case "block":
			p.readBlock(top.on(e.index+1), page, e)
		case "files":
			top.on(e.index+1).fail("list these files in the index itself", "only the index may have <files>")
		}
	}
	if len(p.Blocks) == before {
		at.fail("add a <block> to it, or take it off the list", "%q holds no block", name)
	}
	p.checkFences(page, name)
}

func (p *Plan) loadPart(folder, name string) (*page, error) {
	content, err := plan.ReadPart(folder, name)
	if err != nil {
		return nil, err
	}
	return parsePage(content, p.prose)
}

func (p *Plan) readBlock(at place, page *page, e element) {
	b := Block{Part: at.part, Line: at.line}
	if match := idOf.FindStringSubmatch(e.attributes); match != nil {
		b.ID = match[1] + match[2] + match[3]
	}
	at.task = b.ID
	if !blockID.MatchString(b.ID) {
		at.fail(`write <block id="01-cart-total">: two digits, then lower-case words joined by hyphens`, "the block's id %q is not NN-kebab-case", b.ID)
	} else if i := slices.IndexFunc(p.Blocks, func(other Block) bool { return other.ID == b.ID }); i >= 0 {
		at.fail("give each block an id of its own", "duplicate id %s, first used on line %d%s", b.ID, p.Blocks[i].Line, strings.TrimSuffix(" of "+p.Blocks[i].Part, " of "))
	}

	var guidance []string
	from := e.index + 1
	// The text between the inner tags is guidance, but for the first title in it.
	keep := func(to int) {
		for i := from; i < to && b.Title == ""; i++ {
			if match := blockTitle.FindStringSubmatch(page.lines[i]); match != nil && page.kinds[i] == proseLine {
				b.Title = match[1]
				guidance = append(guidance, page.text(from, i))
				from = i + 1
			}
		}
		guidance = append(guidance, page.text(from, max(from, to)))
	}
	for _, inner := range page.elements(at, e.index+1, e.last, "intro", "red", "actions", "success") {
		keep(inner.index)
		from = inner.last + 1
		switch inner.name {
		case "intro":
			b.Intro = inner.text
		case "red":
			b.Tests = append(b.Tests, listed(inner.text, "test:")...)
		case "actions":
			b.Actions = append(b.Actions, listed(inner.text, "action:")...)
		case "success":
			b.addCriteria(listed(inner.text, ""))
		}
	}
	keep(e.last)
	b.Guidance = strings.Join(slices.DeleteFunc(guidance, func(text string) bool { return text == "" }), "\n\n")
	b.Title = cmp.Or(b.Title, strings.ReplaceAll(strings.TrimLeft(b.ID, "0123456789-"), "-", " "), b.ID)

	if b.Intro == "" {
		at.fail("say in <intro>...</intro> where the code stands and what the block adds", "the block has no intro")
	}
	if len(b.Tests)+len(b.Actions) == 0 {
		at.fail("add <red> with `- test:` lines, or <actions> with `- action:` lines", "the block lists neither tests nor actions")
	}
	if len(b.Commands)+len(b.Criteria) == 0 {
		at.fail("add <success> with `- [ ]` lines", "the block has no success criteria")
	}
	p.Blocks = append(p.Blocks, b)
}

func (b *Block) addCriteria(criteria []string) {
	for _, criterion := range criteria {
		subject := passes.ReplaceAllString(criterion, "")
		s := spans(subject)
		switch {
		case len(s) == 1 && leadIn.MatchString(s[0].before) && s[0].after == "" && isCommand(text.PlainSpaces(s[0].code)): // preflight names an odd space
			b.Commands = append(b.Commands, s[0].code)
		case len(s) == 0 && subject != criterion && isBareCommand(subject):
			b.Commands = append(b.Commands, subject)
		default:
			b.Criteria = append(b.Criteria, criterion)
		}
	}
}

// pastedMarker is listMarker, also with the bullet of a word processor or the box that an editor has escaped.
var pastedMarker = lazyregexp.New(`^\s*(?:[-*+•◦▪]|\d+[.)])\s+(?:\\?\[[ xX]\\?\]\s+)?`)

// listed returns the items of a list, each without its marker and prefix. What
// is indented under an item belongs to it, and text with no list is one item.
func listed(text, prefix string) []string {
	var items [][]string
	depth := -1
	for line := range strings.SplitSeq(text, "\n") {
		marker := pastedMarker.FindString(line)
		switch {
		case marker != "" && (depth < 0 || indent(line) <= depth):
			item := line[len(marker):]
			if len(item) >= len(prefix) && strings.EqualFold(item[:len(prefix)], prefix) {
				item = item[len(prefix):]
			}
			items = append(items, []string{item})
			depth = indent(line)
		case len(items) > 0:
			items[len(items)-1] = append(items[len(items)-1], line)
		}
	}
	if len(items) == 0 {
		items = [][]string{{text}}
	}
	var joined []string
	for _, lines := range items {
		if item := strings.TrimSpace(strings.Join(lines, "\n")); item != "" {
			joined = append(joined, item)
		}
	}
	return joined
}
