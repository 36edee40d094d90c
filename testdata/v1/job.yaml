schema_version: 1
task_id: 1.10
job_id: j-81
title: Expire cache entries
commit_message: |
  Expire cache entries after their TTL

  Stale prices were served for ever.
prompt: Make cache entries expire after their TTL.
cwd: /srv/repos/shop
branch: main
target_branch: bot/ttl
base_patches: [/srv/results/1.9.patch]
patch: /srv/results/draft.patch
allowlist: [src/**, '!src/vendor/**']
edits: required
read_context: [README.md, "src/config.py:1-40", {path: src/cache.py, start_line: 10, end_line: 50}]
hidden: tests/test_cache_edges.py
definition_of_done:
  command: pytest -q tests/test_cache.py --junitxml=report.xml
  assertion: [exit_code == 0, tests_passed >= 3]
  timeout_seconds: 120
  junit_xml: report.xml
  test_results: auto
baseline: red
blind_tests:
  - pytest -q tests/test_cache_edges.py
  - name: zero
    command: python3 zero.py
    assertion: contains:not stored
    timeout_seconds: 30
    files: {zero.py: "import cache\nprint(cache.describe(ttl=0))\n"}
    hint: A TTL of zero means "do not store".
blind_gate: before_apply
blind_attempts: 2
allow_no_blind_tests: true
apply_to_source: true
commit_on_success: true
rollback_on_failure: true
setup: pip install -e .
network: setup
env: {TZ: UTC, PORT: 08080}
backend: main
escalation_chain: [large]
max_rounds: 4
timeout_seconds: 900
max_tokens: 200000
max_cost_usd: 1.5
output_dir: /srv/results/ttl
metadata: {plan: shop, wave: 2}
dirty_worktree_policy: isolated_worktree
mode: iterative
runner: code-runner
lang: python
