questions_blockers: ["Which word?"]
execution: {max_concurrency: 1}
tasks:
  - {id: wide, prompt: Try wide, allowlist: d, definition_of_done: test -e e, max_rounds: 1, blind_tests: test -s e}
  - {id: unsure, prompt: Try unsure, allowlist: g, definition_of_done: test -e g, max_rounds: 1, blind_tests: test -s g}
  - {id: host, origin: model, command: test -e e, depends_on: wide}
  - {id: needs, command: test -e prepared}
