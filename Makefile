GOLANGCI_VERSION := 2.16.0
GOLANGCI := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_VERSION)/bin/golangci-lint
LINT := $(GOLANGCI) run --config $(CURDIR)/.golangci.yml

# The packages that have files for the browser alone.
WASM_PACKAGES := ./idbstore/... ./jsbridge/... ./wasm/...
NODE_MODULES := node_modules/.package-lock.json

.PHONY: build dist-js dist demo bench soak fuzz postgresql chromium firefox lint lint-go lint-js format clean
.PHONY: test test-go test-js test-browser test-package test-install test-webkit

build: dist-js
	go build -o bin/ferrylog ./cmd/ferrylog

dist-js: $(NODE_MODULES)
	npm run build

PLATFORMS := linux/amd64 linux/arm64 darwin/arm64 darwin/amd64 windows/amd64

dist: $(NODE_MODULES)
	node scripts/dist.js $(PLATFORMS)

demo: $(NODE_MODULES)
	npm run build -- --quick
	npm run build:demo
	go run ./web-demo/serve

bench: build chromium postgresql
	cd bench && npm ci --legacy-peer-deps && go run . $(ARGS)

test: test-go test-js test-package test-browser

# These are long runs of one caller's work, which the race detector makes ten times longer.
# The memory store's default options run those groups with the detector too.
GROUPS := (Import|Export|Backup|Erase|Model)
REPETITIVE := TestPowerLoss|TestModelWithTinyTables|TestSimulation|TestDamageToAnyValue|TestShortReads|Conformance/$(GROUPS)|Conformance/TinyPages/$(GROUPS)

# The race detector needs a C compiler. Package chunk starts no goroutine.
test-go: postgresql
	@scripts/need gcc gcc clang
	go test -race -skip '$(REPETITIVE)' $$(go list ./... | grep -Ev '/(browsertests|installtests|doctest|examples|chunk)(/|$$)')
	go test ./chunk
	go test -run '$(REPETITIVE)|Conformance/Read/ListsManyStreams' ./core/packed ./memstore ./pebblestore ./pgstore ./replica
	cd bench && go test ./...

test-js: dist-js
	npm test

# These tests build and serve files that Go's test cache knows nothing about.
test-browser: dist-js chromium firefox
	go test -count=1 -timeout 15m ./browsertests

test-package: dist-js chromium postgresql
	go test -count=1 ./examples/... ./internal/doctest ./installtests

test-install: dist-js chromium
	go test -count=1 -timeout 1h -tags install ./installtests

test-webkit: dist-js
	@scripts/need webkit2gtk-driver '/usr/lib/*/webkit2gtk-4.*/MiniBrowser'
	@scripts/need xvfb xvfb-run
	@scripts/need xauth
	xvfb-run -a go test -count=1 -timeout 15m -tags webkit -run TestWebKit ./browsertests

# The long runs, which take too long for every change.
soak: fuzz dist-js chromium postgresql
	go test -race -count=1 -run Conformance ./pebblestore ./pgstore
	FERRYLOG_SOAK=1 go test -count=1 -timeout 1h -run 'PowerLoss|AnyWriteMayFail|Model' ./pebblestore ./memstore
	go test ./replica -run TestSimulation -timeout 0 -seeds 100000
	FERRYLOG_SOAK=1 go test -count=1 -timeout 1h -v ./internal/soak
	FERRYLOG_SOAK=1 go test -count=1 -timeout 1h -v -run 'TestJSRoundsLeaveNothingBehind|TestJSKilledInTheMiddleOfAWrite' ./browsertests

FUZZTIME := 1m

fuzz:
	@go test -list '^Fuzz' $$(go list ./... | grep -v '/browsertests$$') | \
	awk '/^Fuzz/ { names[++n] = $$0 } /^ok/ { while (n) print $$2, names[n--] }' | \
	while read -r package name; do \
		echo "$$package $$name"; \
		go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) "$$package" || exit 1; \
	done

postgresql:
	@scripts/need postgresql initdb '/usr/lib/postgresql/*/bin/initdb'
	@scripts/need pgbouncer pgbouncer /usr/sbin/pgbouncer

chromium:
	@test -n "$$FERRYLOG_CHROMIUM" || scripts/need chromium chromium chromium-browser google-chrome

firefox:
	@test -n "$$FERRYLOG_FIREFOX" || scripts/need firefox-esr firefox-esr firefox

lint: lint-go lint-js

lint-go: $(GOLANGCI)
	$(LINT) --build-tags install ./...
	GOOS=js GOARCH=wasm $(LINT) $(WASM_PACKAGES)
	cd bench && $(LINT) ./...

lint-js: $(NODE_MODULES)
	npx biome check
	npx tsc --noEmit

format: $(GOLANGCI) $(NODE_MODULES)
	$(GOLANGCI) fmt
	npx biome check --write

clean:
	rm -rf bin dist release .tools node_modules bench/node_modules

$(NODE_MODULES): package.json package-lock.json
	npm ci --ignore-scripts

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)
