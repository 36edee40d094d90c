package config

// Backend is one way to reach a model.
type Backend struct {
	API       string   `yaml:"api"`
	BaseURL   string   `yaml:"base_url"`
	Model     string   `yaml:"model"`
	APIKeyEnv string   `yaml:"api_key_env"`
	Aliases   []string `yaml:"aliases"`
	Price     *Price   `yaml:"price"`
}

// Price is in US dollars for a million tokens.
type Price struct {
	Input  float64 `yaml:"input"`
	Output float64 `yaml:"output"`
}

func (b Backend) validate() error { return nil }
