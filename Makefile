GOLANGCI_VERSION := v2.15.0
GOLANGCI := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint
LINT := $(GOLANGCI) run --config $(CURDIR)/.golangci.yml

# The packages that have files for the browser alone.
WASM_PACKAGES := $(patsubst %,./%/...,$(wildcard idbstore jsbridge wasm))
NODE_MODULES := node_modules/.package-lock.json

.PHONY: soak fuzz build dist-js demo bench test test-go test-js test-browser chromium postgresql lint lint-go lint-js format clean

build: dist-js
	go build -o bin/ferrylog ./cmd/ferrylog

dist-js: $(NODE_MODULES)
	npm run build

demo: $(NODE_MODULES)
	npm run build -- --quick
	npm run build:demo
	go run ./web-demo/serve

bench: build chromium postgresql
	cd bench && npm ci --legacy-peer-deps && go run . $(ARGS)

test: test-go test-js test-browser

# The race detector needs a C compiler.
test-go: postgresql
	@scripts/need gcc gcc clang
	go test -race $$(go list ./... | grep -v '/browsertests$$')
	go test -run 'Conformance/Read/ListsManyStreams' ./pebblestore

test-js: dist-js
	npm test

# These tests build and serve files that Go's test cache knows nothing about.
test-browser: dist-js chromium
	go test -count=1 -timeout 15m ./browsertests

# The long runs, which take too long for every change.
soak: fuzz
	FERRYLOG_SOAK=1 go test -count=1 -timeout 1h -run 'PowerLoss|AnyWriteMayFail|Model' ./pebblestore ./memstore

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

lint: lint-go lint-js

lint-go: $(GOLANGCI)
	$(LINT) ./...
	GOOS=js GOARCH=wasm $(LINT) $(WASM_PACKAGES)
ifneq ($(wildcard bench/go.mod),)
	cd bench && $(LINT) ./...
endif

lint-js: $(NODE_MODULES)
	npx biome check
	npx tsc --noEmit

format: $(GOLANGCI) $(NODE_MODULES)
	$(GOLANGCI) fmt
	npx biome check --write

clean:
	rm -rf bin dist .tools node_modules bench/node_modules

$(NODE_MODULES): package.json package-lock.json
	npm ci --ignore-scripts

$(GOLANGCI):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)
