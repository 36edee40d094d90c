schema_version: 1
setup: npm ci
format: npx prettier --write .
regression_check: {command: npm test, timeout_seconds: 900, junit_xml: reports/*.xml, repeat: 2}
env: {TZ: UTC}
protect: [.github/**]
carry: [.env.test]
