// Loaded into every node process. It has the outermost test runner record each test.
// No hook changes a runner's reporters, and none lets a fault of its own reach the run:
// what the runner prints is then read instead. All keep to what Node 12 has.
const programs = {
  jest: /\/jest(\.js)?$/,
  vitest: /\/vitest(\.mjs)?$/,
  mocha: /\/(_?mocha(\.js)?|mocha\/lib\/cli\/cli\.c?js)$/,
  ava: /\/(ava|ava\/(entrypoints\/)?cli\.m?js)$/,
  tap: /\/(tap|tap\/(bin|dist\/esm)\/run\.m?js)$/,
}
const queries = /^(--(help|version|listTests|showConfig|clearCache|init|list-reporters|list-interfaces)|-[hV])$/

try {
  if (process.env.CODE_RUNNER_RECORD && !process.versions.deno && !process.versions.bun) {
    const runner = Object.keys(programs).find(name => programs[name].test(process.argv[1] || ''))
    if (!runner) {
      require(process.env.NODE_TEST_CONTEXT ? './node-test.cjs' : './tape.cjs')
      require('./node-stream.cjs')
    } else if (!process.argv.some(word => queries.test(word))) {
      require(`./${runner}.cjs`)
    }
  }
} catch (_) {}
