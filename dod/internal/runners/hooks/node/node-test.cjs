// node --test passes a file that exits with 0, whatever became of its tests. Only test code may do that.
const { basename } = require('path'), Record = require('./record.cjs')
const record = new Record('node'), file = basename(process.argv[1] || ''), { exit } = process
record.claim()

process.exit = function (...status) {
  const stack = new Error().stack
  record.harmless(() => {
    const frame = (String(stack).split('\n')[2] || '').replace(record.root, '')
    const caller = (/([^( ]*):\d+:\d+\)?$/.exec(frame) || ['', ''])[1]
    if (basename(caller) !== file && !/^node:|(^|[/._-])(tests?|spec)[/._-]/.test(caller))
      process.once('exit', record.harmless(code => code || record.begin()))
  })()
  return exit.apply(this, status)
}
