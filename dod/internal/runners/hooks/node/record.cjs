// The record of one run of a test runner. It holds on to what tests are apt to replace.
const { readdirSync, unlinkSync, writeFileSync } = require('fs'), { join, relative } = require('path')
const { stringify } = JSON

module.exports = class Record {
  constructor(runner) {
    this.runner = runner
    this.folder = process.env.CODE_RUNNER_RECORD
    this.root = process.cwd()
    this.top = process.env.CODE_RUNNER_TOP || this.root
    this.marker = join(this.folder, `unfinished.${runner}.${process.pid}`)
    this.events = []
    // What tells a retry from another configuration, as describe_call in calls.sh has it.
    const variables = Object.entries(process.env).filter(([name]) => !/^(_|OLDPWD|SHLVL)$/.test(name)).sort()
    const setting = require('crypto').createHash('sha256').update(stringify([this.root, variables])).digest('hex')
    this.call = [setting, process.execPath, [...process.execArgv, ...process.argv.slice(1)].join(' ')].join('\n')
  }

  // claim keeps the runners that the tests themselves start out of the record.
  claim() {
    delete process.env.CODE_RUNNER_RECORD
  }

  // begin leaves a file that is still there if the process ends before its tests do.
  // A runner that starts itself again, as mocha does, hands that file over.
  begin() {
    remove(join(this.folder, `unfinished.${this.runner}.${process.ppid}`))
    writeFileSync(this.marker, '')
  }

  // harmless wraps a function so that its fault only ends the record.
  harmless(action) {
    return (...values) => {
      try {
        action(...values)
      } catch (_) {
        this.failed = true
        remove(this.marker)
      }
    }
  }

  // watchListeners shows each emitter that gets a listener to a function, until that returns true.
  watchListeners(found) {
    const { prototype } = require('events').EventEmitter, { on } = prototype
    const look = this.harmless((emitter, event) => {
      prototype.on = on
      if (!found(emitter, event)) prototype.on = watching
    })
    function watching(event, listener) {
      if (prototype.on === watching) look(this, event)
      return on.call(this, event, listener)
    }
    prototype.on = watching
  }

  // path names a file in the same way whichever folder the runner was started in.
  path(file) {
    return relative(file.startsWith(this.top + '/') ? this.top : this.root, file)
  }

  add(status, file, ...names) {
    this.events.push([status, [file && this.path(file), ...names].filter(Boolean).join(' > ')])
  }

  stem() {
    const place = readdirSync(this.folder).filter(name => name.startsWith(this.runner + '.')).length
    const stem = join(this.folder, `${this.runner}.${place}.${process.pid}`)
    writeFileSync(stem + '.call', this.call)
    return stem
  }

  save() {
    if (!this.failed) writeFileSync(this.stem() + '.events', this.events.map(event => stringify(event) + '\n').join(''))
    remove(this.marker)
  }
}

function remove(file) {
  try {
    unlinkSync(file)
  } catch (_) {}
}
