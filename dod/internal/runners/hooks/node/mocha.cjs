// Listens to mocha's Runner, as a reporter does.
const Record = require('./record.cjs')
const record = new Record('mocha')

function listen(runner) {
  const on = (event, action) => runner.on(event, record.harmless(action))
  const add = (status, test, titles = test.titlePath()) => record.add(status, test.file, ...titles)
  let ended = false
  const isDry = runner._opts && runner._opts.dryRun
  on('pass', test => add(isDry ? 'skip' : test.currentRetry() > 0 ? 'retried' : 'pass', test))
  on('pending', test => add('skip', test))
  on('fail', test => {
    const group = test.titlePath().slice(0, -1)
    if (test.type === 'test') add('fail', test)
    else if (test.type === 'hook' && test.file && group.length) add('broken', test, group)
    else record.add('unbuilt', '', 'an error outside the tests')
  })
  on('end', () => (ended = true))
  // A test can still fail after the end, by calling done again.
  process.on('exit', record.harmless(() => ended && record.save()))
}

if (process.argv[2] !== 'init') {
  record.begin()
  record.watchListeners(emitter => {
    if (!emitter.suite || typeof emitter.runSuite !== 'function') return false
    record.claim()
    listen(emitter)
    return true
  })
}
