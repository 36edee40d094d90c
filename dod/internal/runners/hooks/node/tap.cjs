// Has node-tap write its TAP to the record as well, unless the project names a file for that.
const { existsSync, readFileSync } = require('fs'), Record = require('./record.cjs')
const record = new Record('tap')
record.claim()

const configured = ['.taprc', 'package.json'].some(name => existsSync(name) && readFileSync(name, 'utf8').includes('output-file'))
if (!configured && !process.env.TAP_OUTPUT_FILE) process.env.TAP_OUTPUT_FILE = record.stem() + '.tap'
