// Any script may be a tape test, so this waits for tape to be loaded, and then listens to each test.
// Node calls _nodeModulePaths before it runs a module, so that no stack trace shows this hook.
const Module = require('module'), paths = Module._nodeModulePaths

Module._nodeModulePaths = function (folder) {
  if (/\/node_modules\/tape$/.test(folder) && process.env.CODE_RUNNER_RECORD) {
    try {
      watch(folder)
    } catch (_) {}
  }
  return paths.call(this, folder)
}

function watch(folder) {
  const record = new (require('./record.cjs'))('tape'), tests = new Map()
  record.claim()

  function follow(test, parent) {
    const names = [...(parent ? parent.names : []), test.name]
    if (tests.has(test)) return Object.assign(tests.get(test), parent && { names })
    const seen = { names, passes: 0, skips: 0 }
    tests.set(test, seen)
    test.on('test', record.harmless(child => {
      seen.isGroup = true
      follow(child, seen)
    }))
    test.on('result', record.harmless(result => {
      if (typeof result === 'string') return // a comment
      if (result.skip || result.todo) seen.skips++
      else if (result.ok) seen.passes++
      else seen.failed = true
    }))
  }

  function status(test, { failed, passes, skips, isGroup }) {
    if (failed) return 'fail'
    if (test._skip || test._todo || (skips && !passes)) return 'skip'
    if (!test.ended) return only() ? 'skip' : 'unended'
    return isGroup && !passes ? 'loaded' : 'pass'
  }
  const only = () => Boolean(require(folder).getHarness()._results._only)

  // tape listens for 'prerun' on each test as soon as it is declared.
  const { prototype } = require(folder + '/lib/test'), { once } = prototype
  const declared = record.harmless(test => follow(test))
  prototype.once = function (event, listener) {
    if (event === 'prerun') declared(this)
    return once.call(this, event, listener)
  }

  let drained = false
  process.on('beforeExit', () => (drained = true))
  process.on('exit', record.harmless(() => {
    if (!tests.size && !drained) return
    for (const [test, seen] of tests) record.add(status(test, seen), '', ...seen.names)
    record.save()
  }))
  record.begin()
}
