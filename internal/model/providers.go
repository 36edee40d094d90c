package model

import (
	"bytes"
	_ "embed"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed providers.yaml
var providersFile []byte

// providerFacts is providers.yaml, which explains each field.
type providerFacts struct {
	Errors         []errorRule         `yaml:"errors"`
	Waits          phrases             `yaml:"waits"`
	Endings        map[ending][]string `yaml:"endings"`
	OptionalFields map[string]phrases  `yaml:"optional_fields"`
	OutputCap      struct {
		First, Least, Most int
		Refused, Ceiling   phrases
	} `yaml:"output_cap"`
	CacheKeyHosts       []string `yaml:"cache_key_hosts"`
	CacheMarkerModels   phrases  `yaml:"cache_marker_models"`
	CacheWritePrice     float64  `yaml:"cache_write_price"`
	HourCacheWritePrice float64  `yaml:"hour_cache_write_price"`
	Gateway             struct {
		Fields, Headers map[string][]string // by wire format
		OwnTools        phrases             `yaml:"own_tools"`
		DearBetas       phrases             `yaml:"dear_betas"`
	}
}

var providers = sync.OnceValue(func() *providerFacts {
	var facts providerFacts
	decoder := yaml.NewDecoder(bytes.NewReader(providersFile))
	decoder.KnownFields(true)
	if err := decoder.Decode(&facts); err != nil {
		panic("providers.yaml: " + err.Error()) // it is part of the program
	}
	return &facts
})

// Preload reads the facts of providers while the caller goes on, so that the first [Client] need not wait.
func Preload() { go providers() }

type errorRule struct {
	Kind     kind
	Statuses []int
	Phrases  phrases
	OnlyWith []int `yaml:"only_with"` // the statuses with which the phrases count; any, if empty
}

func (r errorRule) fits(status int, words string) bool {
	phrasesCount := len(r.OnlyWith) == 0 || slices.Contains(r.OnlyWith, status)
	return slices.Contains(r.Statuses, status) || phrasesCount && r.Phrases.in(words)
}

// phrases is a list of regular expressions.
type phrases struct{ any *regexp.Regexp }

func (p *phrases) UnmarshalYAML(node *yaml.Node) error {
	var list []string
	err := node.Decode(&list)
	if err == nil {
		p.any, err = regexp.Compile("(?i)(?:" + strings.Join(list, ")|(?:") + ")")
	}
	return err
}

func (p phrases) in(text string) bool { return p.any != nil && p.any.MatchString(text) }

// group returns what the group of the phrase that is in text holds, or "".
func (p phrases) group(text string) string {
	match := p.any.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	return strings.Join(match[1:], "")
}
