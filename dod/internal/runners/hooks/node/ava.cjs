// Listens to what ava's workers, which are threads or processes, tell its main process.
const Record = require('./record.cjs')
const record = new Record('ava'), workers = new Map()
record.claim()

const faults = ['hook-failed', 'uncaught-exception', 'unhandled-rejection', 'internal-error', 'process-exit', 'missing-ava-import']

// ava's own listener has by now added the file's name to each event.
function add(events) {
  const { testFile } = events.find(event => event.testFile) || {}, tests = new Map()
  for (const { type, title, skip, todo, knownFailing } of events) {
    if (type === 'selected-test') tests.set(title, skip || todo ? 'skip' : 'unended')
    if (type === 'test-passed') tests.set(title, knownFailing ? 'skip' : 'pass')
    if (type === 'test-failed') tests.set(title, 'fail')
  }
  if (testFile && events.some(event => faults.includes(event.type))) record.add('broken', testFile)
  for (const [title, status] of tests) record.add(status, testFile, title)
}

record.watchListeners((emitter, event) => {
  if (event !== 'message' || workers.has(emitter)) return
  workers.set(emitter, [])
  emitter.on('message', record.harmless(message => message && message.ava && workers.get(emitter).push(message.ava)))
})
process.on('exit', record.harmless(code => {
  workers.forEach(add)
  if (code && !record.events.some(([status]) => ['fail', 'unended', 'broken'].includes(status))) record.add('unbuilt', '', 'an error outside the tests')
  if (code || workers.size) record.save()
}))
