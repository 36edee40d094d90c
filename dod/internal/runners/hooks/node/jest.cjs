// jest adds up its results in an object that @jest/test-result makes. This reads that object at the end.
const { readFileSync, realpathSync } = require('fs'), { dirname } = require('path'), Record = require('./record.cjs')
const record = new Record('jest')
record.claim()

// Like jest itself, this prefers the project's own copy. Each package is found from the one that needs it.
const find = (name, from) => dirname(require.resolve(name + '/package.json', { paths: from }))
const jest = find('jest', [record.root, dirname(realpathSync(process.argv[1]))])
const file = require.resolve('@jest/test-result', { paths: [find('@jest/core', [jest])] })
const original = require(file)
let results
require.cache[file].exports = {
  __esModule: true,
  ...original,
  makeEmptyAggregatedTestResult: () => (results = original.makeEmptyAggregatedTestResult()),
}

// Versions 28 and 29 have test.failing, and do not report it. The test's line shows it.
if (/^2[89]\./.test(require(jest + '/package.json').version) && !process.argv.some(word => word.startsWith('--testLocation')))
  process.argv.splice(2, 0, '--testLocationInResults=true')

function status(test, source) {
  if (test.status !== 'passed') return test.status === 'failed' ? 'fail' : 'skip'
  if (test.failing || (test.location && /\.failing\b/.test(statement(source(), test.location.line)))) return 'skip'
  return test.invocations > 1 ? 'retried' : 'pass'
}

// statement returns the line that starts a test. The place that jest gives may follow a table of cases.
function statement(lines, number) {
  return lines.slice(0, number).reverse().find(line => /\b[fx]?(test|it)\s*[.(]/.test(line)) || ''
}

process.on('exit', record.harmless(code => {
  if (!results || (code === 0 && results.testResults.length < results.numTotalTestSuites)) return
  for (const { testFilePath, testExecError, testResults } of results.testResults) {
    let lines
    const source = () => lines || (lines = readFileSync(testFilePath, 'utf8').split('\n'))
    if (testExecError) record.add('broken', testFilePath)
    for (const test of testResults) record.add(status(test, source), testFilePath, ...test.ancestorTitles, test.title)
  }
  if (results.testResults.length < results.numTotalTestSuites && !results.numFailedTestSuites) return
  record.save()
}))
if (!process.argv.includes('-v')) record.begin()
