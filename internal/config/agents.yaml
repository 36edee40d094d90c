# Presets for `api: command`. The keys here are placeholders: the worker adds the real one.

codex:
  speaks: openai-responses
  command:
    - codex
    - exec
    - --ephemeral
    - --skip-git-repo-check
    - --color=never
    # It already runs in a sandbox, where it could not start its own.
    - --dangerously-bypass-approvals-and-sandbox
    - --model={model}
    - --config=model_provider="worker"
    - --config=model_providers.worker.name="code-runner"
    - --config=model_providers.worker.base_url="{base_url}"
    - --config=model_providers.worker.request_max_retries=0
    # The worker retries a request, but only the program can retry a reply that has begun.
    - --config=model_providers.worker.stream_max_retries=5
    # The worker's own timeouts apply.
    - --config=model_providers.worker.stream_idle_timeout_ms=7200000
    - --config=web_search="disabled"
    - --config=analytics.enabled=false
    - "-"

aider:
  speaks: openai-chat
  formats: {openai-chat: openai, openai-responses: openai/responses, anthropic: anthropic}
  env:
    OPENAI_API_KEY: placeholder
    ANTHROPIC_API_KEY: placeholder
    ANTHROPIC_API_BASE: "{base_url}"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
  home_files:
    # With this cache filled, it uses its bundled model list and downloads none.
    .aider/caches/model_prices_and_context_window.json: '{"none": {}}'
  command:
    - aider
    - --model={format}/{model}
    - --openai-api-base={base_url}
    - --message-file
    - "{prompt_file}"
    - --yes-always
    - --no-git
    - --no-auto-lint
    - --no-suggest-shell-commands
    - --no-detect-urls
    - --no-check-update
    - --no-show-model-warnings
    - --no-show-release-notes
    - --no-analytics
    - --no-pretty
    - --no-fancy-input
    - --timeout=7200
    - --map-tokens=0
    - --chat-history-file=/dev/null
    - --input-history-file=/dev/null
    - "{files}"

opencode:
  speaks: openai-chat
  formats: {openai-chat: "@ai-sdk/openai-compatible", openai-responses: "@ai-sdk/openai", anthropic: "@ai-sdk/anthropic"}
  env:
    OPENCODE_DISABLE_PROJECT_CONFIG: "true"
    OPENCODE_DISABLE_MODELS_FETCH: "true"
    OPENCODE_DISABLE_AUTOUPDATE: "true"
    OPENCODE_DISABLE_DEFAULT_PLUGINS: "true"
  home_files:
    .config/opencode/opencode.json: |
      {
        "enabled_providers": ["worker"],
        "provider": {"worker": {
          "npm": "{format}",
          "options": {"baseURL": "{base_url}", "apiKey": "placeholder", "timeout": false},
          "models": {"{model}": {"limit": {"context": {context_tokens}, "output": 16384}}}
        }},
        "permission": {"*": "allow", "webfetch": "deny", "websearch": "deny", "question": "deny"},
        "share": "disabled",
        "snapshot": false,
        "formatter": false,
        "lsp": false
      }
  command:
    - opencode
    - run
    - --pure
    - --model=worker/{model}
    # Without a title, it spends a model call on one.
    - --title=code-runner

pi:
  speaks: openai-chat
  formats: {openai-chat: openai-completions, openai-responses: openai-responses, anthropic: anthropic-messages}
  home_files:
    .pi/agent/models.json: |
      {"providers": {"worker": {
        "api": "{format}", "baseUrl": "{base_url}", "apiKey": "placeholder",
        "models": [{"id": "{model}", "contextWindow": {context_tokens}}]
      }}}
    # The worker's own timeouts apply. Keeping a cache warm would cost model calls.
    .pi/agent/settings.json: '{"httpIdleTimeoutMs": 7200000, "cacheWarming": "off"}'
  command:
    - pi
    - --print
    - --offline
    - --no-session
    # This leaves out the repository's .pi folder, which can hold settings and code.
    - --no-approve
    - --provider
    - worker
    - --model
    - "{model}"
