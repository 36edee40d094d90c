package model

import "strings"

// chatReasoning is a piece of a model's reasoning, under each of the names that
// chat servers use. They expect it back under the same name.
type chatReasoning struct {
	ReasoningContent *string  `json:"reasoning_content"` // DeepSeek, llama.cpp
	Reasoning        *string  `json:"reasoning"`         // vLLM, Ollama
	Details          []object `json:"reasoning_details"` // OpenRouter
	Blocks           []object `json:"thinking_blocks"`   // LiteLLM
}

// reasoningTrace joins those pieces.
type reasoningTrace struct {
	texts           map[string]*strings.Builder
	details, blocks []object
	size            int // in bytes; servers repeat the texts in the blocks
}

func (t *reasoningTrace) add(piece chatReasoning) (progress bool) {
	for name, text := range map[string]*string{"reasoning_content": piece.ReasoningContent, "reasoning": piece.Reasoning} {
		if text == nil {
			continue
		}
		if t.texts == nil {
			t.texts = map[string]*strings.Builder{}
		}
		if t.texts[name] == nil {
			t.texts[name] = &strings.Builder{}
		}
		t.texts[name].WriteString(*text)
		t.size = max(t.size, t.texts[name].Len())
		progress = progress || *text != ""
	}
	t.details = joinBlocks(t.details, piece.Details)
	t.blocks = joinBlocks(t.blocks, piece.Blocks)
	return progress || len(piece.Details)+len(piece.Blocks) > 0
}

func (t *reasoningTrace) echo(message object) {
	for name, text := range t.texts {
		message[name] = text.String()
	}
	if t.details != nil {
		message["reasoning_details"] = t.details
	}
	if t.blocks != nil {
		message["thinking_blocks"] = t.blocks
	}
}

// joinBlocks appends streamed pieces of blocks. A signature covers a block's
// whole text and ends it; encrypted data always stands alone.
func joinBlocks(blocks, pieces []object) []object {
	for _, piece := range pieces {
		if len(blocks) == 0 || !continues(blocks[len(blocks)-1], piece) {
			blocks = append(blocks, piece)
			continue
		}
		last := blocks[len(blocks)-1]
		for name, value := range piece {
			if name == "text" || name == "thinking" || name == "summary" {
				// LiteLLM repeats the whole text beside the signature.
				if stringAt(piece, "signature") == "" || stringAt(piece, name) != stringAt(last, name) {
					last[name] = stringAt(last, name) + stringAt(piece, name)
				}
			} else if value != nil {
				last[name] = value
			}
		}
	}
	return blocks
}

func continues(block, piece object) bool {
	blockIndex, _ := block["index"].(float64)
	pieceIndex, _ := piece["index"].(float64)
	return block != nil && stringAt(block, "type") == stringAt(piece, "type") && blockIndex == pieceIndex &&
		stringAt(block, "signature") == "" && piece["data"] == nil
}

func stringAt(fields object, name string) string {
	text, _ := fields[name].(string)
	return text
}
