tasks:
  - {id: a, prompt: make-a, allowlist: [a.txt], definition_of_done: test -s a.txt, apply_to_source: true, allow_no_blind_tests: true}
  - {id: b, depends_on: a, prompt: make-b, allowlist: [b.txt], definition_of_done: test -s b.txt}
  - {id: c, depends_on: b, command: test -s b.txt}
  - {id: d, depends_on: c, command: test -e ready}
