package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/coderunner/code-runner/internal/lazyregexp"
)

var jsonNumber = lazyregexp.New(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// JSON writes a tree from [Parse] as compact JSON, with keys in their order and
// numbers as typed. A number that JSON cannot spell, such as 007, becomes a string.
func JSON(n *yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := (jsonWriter{&out, encoder}).value(n); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

type jsonWriter struct {
	out     *bytes.Buffer
	encoder *json.Encoder
}

func (w jsonWriter) value(n *yaml.Node) error {
	switch {
	case IsNull(n):
		w.out.WriteString("null")
	case n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode:
		return w.collection(n)
	case n.Kind != yaml.ScalarNode:
		return fmt.Errorf("line %d: the value has no JSON form", n.Line)
	case (n.Tag == intTag || n.Tag == floatTag) && jsonNumber.MatchString(n.Value):
		w.out.WriteString(n.Value)
	default:
		value, ok := Bool(n)
		if !ok || n.Tag != boolTag {
			return w.text(n.Value)
		}
		w.out.WriteString(strconv.FormatBool(value))
	}
	return nil
}

func (w jsonWriter) collection(n *yaml.Node) error {
	isMap := n.Kind == yaml.MappingNode
	brackets := "[]"
	if isMap {
		brackets = "{}"
	}
	w.out.WriteByte(brackets[0])
	for i, child := range n.Content {
		switch {
		case isMap && i%2 == 1:
			w.out.WriteByte(':')
		case i > 0:
			w.out.WriteByte(',')
		}
		var err error
		if isMap && i%2 == 0 {
			err = w.text(child.Value)
		} else {
			err = w.value(child)
		}
		if err != nil {
			return err
		}
	}
	w.out.WriteByte(brackets[1])
	return nil
}

func (w jsonWriter) text(s string) error {
	if err := w.encoder.Encode(s); err != nil {
		return err
	}
	w.out.Truncate(w.out.Len() - len("\n"))
	return nil
}
