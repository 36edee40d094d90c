// Loaded into every node process. It has the outermost jest or vitest record each test,
// and notes a test program that ends before its tests do. It keeps to what Node 12 has.
const fs = require('fs'), path = require('path')
const runner = (/[\\/](jest|vitest)(\.[cm]?js)?$/.exec(process.argv[1] || '') || [])[1]
const folder = process.env.CODE_RUNNER_RECORD
const given = flag => process.argv.some(word => word.startsWith(flag))
const configured = (files, setting) =>
  fs.readdirSync('.').some(name => files.test(name) && fs.readFileSync(name, 'utf8').includes(setting))
const unfinished = name => path.join(folder, `unfinished.${name}.${process.pid}`)

// node --test passes a file that exits with 0, whatever became of its tests. Only test code may do that.
if (folder && !runner && process.env.NODE_TEST_CONTEXT) {
  delete process.env.CODE_RUNNER_RECORD
  const exit = process.exit, root = process.cwd(), file = path.basename(process.argv[1] || '')
  process.exit = function (...status) {
    const frame = (String(new Error().stack).split('\n')[2] || '').replace(root, '')
    const caller = (/([^( ]*):\d+:\d+\)?$/.exec(frame) || ['', ''])[1]
    if (path.basename(caller) !== file && !/^node:|(^|[/._-])(tests?|spec)[/._-]/.test(caller))
      process.once('exit', code => code || fs.writeFileSync(unfinished('node'), ''))
    return exit.apply(this, status)
  }
}

if (runner && folder) {
  delete process.env.CODE_RUNNER_RECORD
  process[Symbol.for('code-runner')] = events => {
    if (fs.existsSync(unfinished(runner))) fs.unlinkSync(unfinished(runner))
    fs.writeFileSync(path.join(folder, `${runner}.${process.pid}.events`),
      events.map(([status, file, ...names]) => JSON.stringify([status, [path.relative('.', file), ...names].join(' > ')]) + '\n').join(''))
  }
  const add = (...words) => process.argv.splice(process.argv.includes('--') ? process.argv.indexOf('--') : Infinity, 0, ...words)
  // An option would replace the project's own setting, which then stays, and the summary is read.
  if (runner === 'jest') {
    if (!given('--testResultsProcessor') && !configured(/^(jest\.config\.\w+|package\.json)$/, 'testResultsProcessor')) {
      if (!['--listTests', '--showConfig', '--clearCache', '--version', '-v', '--help', '-h'].some(given)) fs.writeFileSync(unfinished(runner), '')
      add('--testResultsProcessor=' + __filename)
    }
  } else if (given('--reporter') || !configured(/^vite(st)?\.config\.\w+$/, 'reporters')) {
    add(...given('--reporter') ? [] : ['--reporter=default'], '--reporter=' + path.join(__dirname, 'vitest.mjs'))
  }
}

module.exports = results => {
  const events = []
  for (const file of results.testResults) {
    if (file.testExecError) events.push(['broken', file.testFilePath])
    for (const test of file.testResults)
      events.push([{ passed: 'pass', failed: 'fail' }[test.status] || 'skip', file.testFilePath, ...test.ancestorTitles, test.title])
  }
  process[Symbol.for('code-runner')](events)
  return results
}
