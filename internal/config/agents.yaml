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
    - --config=model_providers.worker.stream_max_retries=0
    # A reply reaches it only once it is complete. The worker's own timeouts apply.
    - --config=model_providers.worker.stream_idle_timeout_ms=7200000
    - --config=web_search="disabled"
    - --config=analytics.enabled=false
    - "-"

aider:
  speaks: openai-chat
  env:
    OPENAI_API_KEY: placeholder
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
  home_files:
    # With this cache filled, it uses its bundled model list and downloads none.
    .aider/caches/model_prices_and_context_window.json: '{"none": {}}'
  command:
    - aider
    - --model=openai/{model}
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
    - --no-stream
    - --timeout=7200
    - --map-tokens=0
    - --chat-history-file=/dev/null
    - --input-history-file=/dev/null
    - "{files}"
