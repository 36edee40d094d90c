package orchestrate

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/document"
)

// restyle makes a tree that was JSON look as a person would write it.
func restyle(node *yaml.Node, key string) *yaml.Node {
	node.Style = 0
	switch {
	case slices.Contains([]string{"depends_on", "allowlist", "skill_args", "skills", "requirements"}, key) && node.Kind == yaml.SequenceNode:
		node.Style = yaml.FlowStyle
	case node.Value != strings.TrimLeft(node.Value, " \t\n"), node.Value == "<<": // a block scalar may not keep these
		node.Style = yaml.DoubleQuotedStyle
	case document.InCurlyQuotes(node.Value):
		node.Style = yaml.DoubleQuotedStyle
	}
	for i, child := range node.Content {
		childKey := ""
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			childKey = node.Content[i-1].Value
		}
		restyle(child, childKey)
	}
	return node
}

// encodeYAML keeps a text's lines and emoji as they are. The encoder would write
// one escaped line for a trailing space or a character above U+FFFF, though YAML
// allows both in a block, so it is given stand-ins for those.
func encodeYAML(node *yaml.Node) ([]byte, error) {
	s := standIns{taken: map[rune]bool{}, of: map[rune]rune{}, next: firstStandIn}
	s.avoid(node)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(s.mask(node)), encoder.Close())
	var pairs []string
	for original, standIn := range s.of {
		pairs = append(pairs, string(standIn), string(original))
	}
	return []byte(strings.NewReplacer(pairs...).Replace(out.String())), err
}

// The private-use characters that the encoder writes unescaped.
const firstStandIn, lastStandIn = '\uE000', '\uF8FF'

// standIns maps each masked character to a private-use one that the document does not hold.
type standIns struct {
	taken map[rune]bool
	of    map[rune]rune
	next  rune
}

func (s *standIns) avoid(node *yaml.Node) {
	for _, r := range node.Value + node.HeadComment + node.LineComment + node.FootComment {
		if r >= firstStandIn {
			s.taken[r] = true
		}
	}
	for _, child := range node.Content {
		s.avoid(child)
	}
}

// mask returns a copy of a tree, with stand-ins in its values.
func (s *standIns) mask(node *yaml.Node) *yaml.Node {
	text := []rune(node.Value)
	inBlock := node.Style == 0 && slices.Contains(text, '\n')
	for i, r := range text {
		if r > 0xFFFF && unicode.IsGraphic(r) || inBlock && r == ' ' && (i+1 == len(text) || text[i+1] == '\n') {
			text[i] = s.standIn(r)
		}
	}
	masked := *node
	masked.Value = string(text)
	masked.Content = nil
	for _, child := range node.Content {
		masked.Content = append(masked.Content, s.mask(child))
	}
	return &masked
}

// standIn returns r itself once none is left.
func (s *standIns) standIn(r rune) rune {
	for ; s.of[r] == 0 && s.next <= lastStandIn; s.next++ {
		if !s.taken[s.next] {
			s.of[r] = s.next
		}
	}
	return cmp.Or(s.of[r], r)
}
