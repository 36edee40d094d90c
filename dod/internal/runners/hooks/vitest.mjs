// A vitest reporter that prints nothing. Versions before 3 call onFinished, and later ones onTestRunEnd.
function events(task, names) {
  const state = task.result?.state
  if (!task.tasks) return [[state === 'pass' || state === 'fail' ? state : 'skip', ...names]]
  const inner = task.tasks.flatMap(child => events(child, [...names, child.name]))
  return state === 'fail' && task.result.errors?.length ? [['broken', ...names], ...inner] : inner
}

export default class {
  onFinished(files = []) {
    process[Symbol.for('code-runner')](files.flatMap(file => events(file, [file.filepath])))
  }
  onTestRunEnd(modules) {
    this.onFinished(modules.map(module => module.task))
  }
}
