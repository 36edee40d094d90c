package config

// UseWorkersModels is for a host that only checks jobs which workers will run. It cannot know
// their backends, so it takes every name and any cost limit. No model can be called with it.
func (c *Config) UseWorkersModels() {
	const name = "workers"
	c.Backends = map[string]Backend{name: {API: APIOpenAIChat, Price: &Price{}}}
	c.DefaultBackend = name
	c.oneModel = true
}
