// vitest has vite load a reporter that an option names, which fails for a file outside the project,
// and the option replaces the project's own reporters. So this one joins the list of reporters
// that vitest has made, which every version awaits with Promise.all.
const Record = require('./record.cjs')
const record = new Record('vitest')
record.claim()

function add(task, file, names) {
  const { state, errors, retryCount } = task.result || {}
  if (task.tasks) {
    if (state === 'fail' && errors && errors.length) record.add('broken', file, ...names)
    for (const child of task.tasks) add(child, file, [...names, child.name])
  } else if (state === 'pass' && !task.fails) {
    record.add(retryCount ? 'retried' : 'pass', file, ...names)
  } else {
    record.add(state === 'fail' ? 'fail' : 'skip', file, ...names)
  }
}

let saved = false
const finished = record.harmless((files = [], errors = []) => {
  if (saved) return
  saved = true
  for (const file of files) add(file, file.filepath, [])
  if (errors.length && process.exitCode) record.add('unbuilt', '', 'an error outside the tests')
  record.save()
})
// Versions before 3 call onFinished, those after it onTestRunEnd, and 3 calls both.
const reporter = {
  onFinished: finished,
  onTestRunEnd: record.harmless((modules, errors) => finished(modules.map(module => module.task), errors)),
}

const isReporter = item => item && ['onInit', 'onFinished', 'onTestRunEnd'].some(name => typeof item[name] === 'function')
const { all } = Promise
const join = record.harmless(list => {
  if (!list.some(isReporter)) return
  Promise.all = all
  list.push(reporter)
})
Promise.all = function (items) {
  const promise = all.call(this, items)
  promise.then(join, () => {})
  return promise
}
