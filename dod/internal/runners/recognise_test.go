package runners

import (
	"testing"

	"github.com/coderunner/code-runner/internal/shell"
)

func TestRecognise(t *testing.T) {
	for want, commands := range map[string][]string{
		mocha:     {"mocha", "npx mocha@10 -R dot", "yarn mocha", "nyc node_modules/.bin/_mocha", "pnpm exec mocha"},
		tape:      {"npx tape 'test/*.js'"},
		gradle:    {"./gradlew :app:test", "gradle --offline clean test --tests A"},
		nextest:   {"cargo nextest run", "cargo +nightly nextest r -P ci"},
		ctest:     {"ctest --test-dir build"},
		bun:       {"bun test"},
		deno:      {"deno test -A"},
		rspec:     {"bundle exec rspec", "bin/rspec spec/a_spec.rb"},
		phpunit:   {"vendor/bin/phpunit", "php vendor/bin/phpunit", "composer exec phpunit"},
		anyScript: {"node test.js", "node test/a.js", "perl -Ilib t/a.t"},
		anyTask:   {"make", "make -j4 build", "npm run build", "npm run mocha", "npm run lint:ci", "yarn all", "deno task all", "bundle exec rake"},
		anyRunner: {
			"npm run ci", "make ci", "ruby calc_test.rb", "ruby -I lib test/test_calc.rb",
			"npm test", "npm t", "npm run test:unit", "bun run test", "deno task test", "composer test", "bundle exec rake spec", "make -C build check",
			"cmake --build b --target test", "./gradlew build", "./gradlew integrationTest", "mvn verify", "dotnet test", "ctest -Q", "sh -e run_tests.sh",
		},
		"": {
			"mocha --version", "npm install mocha", "npm ci", "yarn", "make -n", "ruby latest.rb", "./gradlew build -x test", "gradle assemble", "gradle help --task test",
			"cargo nextest list", "ctest -N", "vitest list", "bundle install", "node --check test.js", "node latest.js", "deno lint", "bats --count a",
		},
	} {
		for _, command := range commands {
			script, err := shell.Parse(command)
			if err != nil {
				t.Fatal(err)
			}
			if got := recognise(script.Calls()[0]); got != want {
				t.Errorf("%s: got %q, want %q", command, got, want)
			}
			if _, plan := Watch(script); plan.Launches() != (want == anyRunner) {
				t.Errorf("%s: Launches is %t", command, plan.Launches())
			}
		}
	}
}
