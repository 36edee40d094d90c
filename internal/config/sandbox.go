package config

// The sandbox modes.
const (
	ModeNamespaces = "namespaces"
	ModeNone       = "none"
)

// Sandbox says what a job's commands may see and use.
type Sandbox struct {
	Mode         string   `yaml:"mode"`
	ReadPaths    []string `yaml:"read_paths"`
	BlindPaths   []string `yaml:"blind_paths"`
	PassEnv      []string `yaml:"pass_env"`
	AllowNetwork bool     `yaml:"allow_network"`
	Services     []string `yaml:"services"`
}

func defaultSandbox() Sandbox { return Sandbox{Mode: ModeNamespaces} }

func (s Sandbox) validate() error { return nil }
