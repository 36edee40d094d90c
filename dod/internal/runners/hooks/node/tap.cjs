// Has node-tap write its TAP to the record as well, unless the project names a file for that.
const { existsSync, readFileSync } = require('fs'), Record = require('./record.cjs')
const record = new Record('tap')
record.claim()

const configured = ['.taprc', 'package.json'].some(name => existsSync(name) && readFileSync(name, 'utf8').includes('output-file'))
const given = process.env.TAP_OUTPUT_FILE || process.argv.some(word => /^(--output-file|-o)/.test(word))
if (!configured && !given) process.argv.splice(2, 0, `--output-file=${record.stem()}.tap`)
