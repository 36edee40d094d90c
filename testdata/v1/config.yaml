schema_version: 1
state_dir: /var/lib/code-runner
repos: ["/srv/repos/**", "git@git.example.com:team/*"]
output_roots: [/srv/results]
default_backend: main
backends:
  main:
    api: openai-chat
    base_url: http://127.0.0.1:8080/v1
    model: small-model
    api_key_env: MODEL_KEY
    aliases: [codex, text]
    price: {input: 0.5, output: 2, cache_read: 0.05, cache_write: 0.6}
    headers: {X-Team: shop}
    params: {temperature: 0.2}
    context_tokens: 64000
    calls_per_round: 30
    idle_timeout: 2m
    retries: 2
  large:
    api: anthropic
    base_url: https://llm.example.com
    model: large-model
    api_key_env: LARGE_KEY
    price: {input: 3, output: 15}
sandbox:
  mode: namespaces
  read_paths: [/opt/tools]
  blind_paths: [/srv/blind]
  pass_env: [TZ]
  allow_network: true
  services: ["127.0.0.1:5432"]
  limits: {memory: 4GiB, processes: 512, scratch: 2GiB}
git:
  author: Build Bot <bot@example.com>
  sign: true
  branches: [main, "bot/**"]
  blind_gate: before_apply
disk: {mirrors: 10GiB, worktrees: 8GiB, artifacts: 512MB}
skill_command: /opt/tools/skill
fleet:
  ack_wait: 30s
  max_attempts: 5
  subject_prefix: shop.ci
  replicas: 3
  retention: 7d
  max_bytes: {tasks: 64MiB, results: 128MiB, events: 32MiB, artifacts: 2GiB}
  metrics_listen: 127.0.0.1:9464
  nats:
    url: tls://nats.example.com:4222
    user: worker
    password_env: NATS_PASSWORD
    inbox_prefix: _INBOX_worker
    tls: {ca_file: /etc/code-runner/ca.pem, cert_file: /etc/code-runner/cert.pem, key_file: /etc/code-runner/key.pem, handshake_first: true}
