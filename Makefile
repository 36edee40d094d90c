PREFIX    ?= /usr/local
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64

GOLANGCI_LINT ?= golangci-lint

BUILD  = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
SHA256 = $(if $(shell command -v sha256sum),sha256sum,shasum -a 256)

.PHONY: build test test-race test-compile test-short chaos chaos-short lint api demo eval bench replay install dist clean

build:
	$(BUILD) -o bin/code-runner ./cmd/code-runner

# Many tests wait on a process or a timeout, so each core has room for two.
PARALLEL ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))

# The race detector makes regexp many times slower, so that is left out. Add no package that uses
# atomics or a sync.Map: the detector would miss their ordering, and report races that are none.
RACE = -race -gcflags=regexp/...=-race=false

# These start thousands of sandboxes and gits, and the race detector makes each start dear. The tests
# of the service, the worker and plans run the same code with it, and with many jobs at once.
UNRACED = $(shell go list ./runner ./cmd/code-runner ./dod ./worktree ./internal/agent ./internal/mirror ./internal/dev/replay ./internal/dev/eval ./internal/dev/browser)
RACED   = $(filter-out $(UNRACED),$(shell go list ./...))
TEST    = go test -vet=off -parallel $(PARALLEL) -timeout 20m

# Without this setting, each package's tests end with a second of sleep.
test test-race: export GORACE ?= atexit_sleep_ms=0
test:
	$(TEST) $(RACE) $(RACED)
	$(TEST) $(UNRACED)

test-race:
	$(TEST) $(RACE) ./...

# Fills the build cache for `make test`, and runs nothing.
test-compile:
	go list $(RACE) -export -test -deps $(RACED) >/dev/null
	go list -export -test -deps $(UNRACED) >/dev/null

# The quick tier: no race detector, and no test that calls testenv.Slow.
test-short:
	go test -short -vet=off -parallel $(PARALLEL) ./...

# A fleet under random faults; see docs/chaos.md. `make chaos SEED=7 JOBS=100` varies it,
# RELEASED=2 makes two of its workers the first release, and BINARY=PATH tests another build.
chaos: JOBS ?= 500
chaos-short: JOBS ?= 30
chaos chaos-short:
	cd internal/dev/chaos && go test -run '^TestChaos$$' -timeout 0 -jobs $(JOBS) -seed $(or $(SEED),1) -released $(or $(RELEASED),0) $(if $(BINARY),-binary '$(abspath $(BINARY))')

# For macOS, only the packages that differ there are vetted. `make dist` builds the rest.
# Vet needs only the types of what they import, so that is compiled without optimising.
# Each checkout has a lint cache of its own: a cached finding holds the absolute path
# where it was first seen, and the linter looks for its nolint comment in that file.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/golangci-lint
lint:
	$(GOLANGCI_LINT) run ./...
	go vet ./...
	GOOS=darwin go vet -gcflags='all=-N -l -dwarf=false' ./runner ./internal/doctor ./internal/sandbox/...

# Fails on a change that breaks the released Go API; see testdata/api/README.md.
api:
	go run ./internal/dev/api

# `make demo MODEL=PROVIDER/NAME` gives the same jobs to a real model.
demo: build
	bin/code-runner demo $(if $(MODEL),--model '$(MODEL)')

# Measures a model on small tasks, under code-runner and other agents; see docs/eval.md. ARGS=--help lists the flags.
eval:
	go run -ldflags '-X main.version=$(VERSION)' ./internal/dev/eval $(if $(MODEL),--model '$(MODEL)') $(ARGS)

# Measures the binary beside plain git; see docs/performance.md. ARGS=--help lists the flags.
bench: build
	go run ./internal/dev/bench -binary bin/code-runner $(ARGS)

# Replays real fixes, and compares each verdict with a plain clone's; see docs/replay.md. ARGS=--help lists the flags.
replay: build
	go run ./internal/dev/replay --binary bin/code-runner $(ARGS)

install: build
	mkdir -p "$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)/bin"
	install -m 755 bin/code-runner "$(DESTDIR)$(PREFIX:~/%=$(HOME)/%)/bin/code-runner"

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=code-runner_$(VERSION)_$$platform; \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(BUILD) -o dist/$$name/code-runner ./cmd/code-runner; \
		cp -R $(wildcard README.md LICENSE) docs dist/$$name; \
		mkdir dist/$$name/skills; cp -R skills/code-runner dist/$$name/skills; \
		chmod -R a+rX dist/$$name; \
		(cd dist/$$name && COPYFILE_DISABLE=1 tar -czf ../$$name.tar.gz *); \
		rm -r dist/$$name; \
	done
	cd dist && $(SHA256) *.tar.gz > checksums.txt

clean:
	rm -rf .cache bin dist
