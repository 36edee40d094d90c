schema_version: 1
default_backend: main
backends:
  main: {api: openai-chat, base_url: "http://127.0.0.1:8080/v1", model: small-model, edit_format: text}
  strong: {api: anthropic, base_url: "https://llm.example.com", model: large-model, api_key_env: LARGE_KEY}
roles: {tests: main, blind_tests: strong, plan: strong, review: strong}
forges:
  - {kind: gitea, url: "https://git.example.com", token_env: FORGE_TOKEN}
skills: [/opt/skills]
fleet:
  nats: {url: "nats://leaf.example.com:4222", domain: hub}
