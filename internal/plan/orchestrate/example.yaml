# Check this plan with `code-runner plan validate`, and run it with `code-runner plan run`.
version: 1
kind: orchestrate-plan

metadata:
  title: Expiring cache
  goal: Cache entries expire, and the guide says so.
  primary_persona: {name: The on-call engineer, role: operator}
capability_overlap:
  - Nothing in the repository expires entries yet.

execution:
  max_concurrency: 3

tasks:
  # A prompt, an allowlist and a definition of done: the model works until that passes.
  - id: 1
    title: Expire entries
    prompt: Make cache entries expire after their TTL.
    allowlist: [cache.py]
    definition_of_done: python3 -m unittest test_cache
    hidden: [test_cache_edges.py]
    blind_tests: [python3 -m unittest test_cache_edges]

  # One model round.
  - id: 2
    title: Add the TTL setting
    mode: one_shot
    prompt: Add CACHE_TTL to settings.py, with a default of 60 seconds.
    allowlist: [settings.py]
    definition_of_done: python3 -c 'import settings; assert settings.CACHE_TTL == 60'

  # A command, run on this host with both changes in place.
  - id: 3
    title: Run every test
    depends_on: [1, 2]
    command: python3 -m unittest
