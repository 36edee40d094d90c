// Listens to the stream that feeds node:test's reporters. They do not say which file a test is in,
// and some name no test at all. The record is Node's own TAP, with the file before each outermost title.
const { EventEmitter } = require('events'), { writeFileSync } = require('fs'), { resolve } = require('path')
const { init, prototype: { on } } = EventEmitter

// An event names the file that calls test(), which may be a helper of several test files. So the process
// of each file adds its own under this key, and the process that started it takes the key out again.
const ownFile = 'codeRunnerFile'
const types = ['test:dequeue', 'test:start', 'test:pass', 'test:fail', 'test:diagnostic']

function tellFile(stream) {
  const file = process.argv[1]
  for (const type of types) on.call(stream, type, data => data && (data[ownFile] = file))
}

function listen(stream) {
  const record = new (require('./record.cjs'))('node'), lines = [], script = process.argv[1]
  const startsFiles = process.execArgv.includes('--test')
  let ended = false

  function take(type, data) {
    const told = data[ownFile]
    delete data[ownFile]
    if (type === 'test:diagnostic') {
      if (told || data.nesting || data.file) return
      ended = ended || /^duration_ms /.test(data.message)
      return lines.push(`# ${data.message}`)
    }
    const isFile = !told && !data.nesting && resolve(data.name) === data.file
    if (!told && !isFile && !startsFiles) record.claim() // the tests run in this very process
    const file = record.path(told || (startsFiles || isFile ? data.file : script))
    const title = (isFile ? file : data.nesting ? data.name : `${file} > ${data.name}`).replace(/#/g, '\\#').replace(/\s/g, ' ')
    const indent = '    '.repeat(data.nesting)
    const directive = data.skip !== undefined ? ' # SKIP' : data.todo !== undefined ? ' # TODO' : data.expectFailure && type === 'test:pass' ? ' # EXPECTED FAILURE' : ''
    if (type === 'test:start') lines.push(`${indent}# Subtest: ${title}`)
    else if (type !== 'test:dequeue') lines.push(`${indent}${type === 'test:pass' ? 'ok' : 'not ok'} 1 - ${title}${directive}`)
  }

  for (const type of types) on.call(stream, type, record.harmless(data => take(type, data)))
  process.on('exit', record.harmless(() => ended && !record.failed && writeFileSync(record.stem() + '.outline', lines.join('\n') + '\n')))
}

// Every emitter passes through init as it is made.
const found = process.env.NODE_TEST_CONTEXT ? tellFile : listen
function watching(...values) {
  init.apply(this, values)
  try {
    if (this.constructor.name !== 'TestsStream') return
    if (EventEmitter.init === watching) EventEmitter.init = init
    if (found === tellFile || process.env.CODE_RUNNER_RECORD) found(this)
  } catch (_) {}
}
EventEmitter.init = watching
