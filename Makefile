# RACE=1 runs the tests, and the binary that they drive, under the race detector.
TEST = go test $(if $(RACE),-race) -count=1
LINT_VERSION = v2.12.2
LINT ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION))

.PHONY: run build test lint dist

run: build
	@scripts/need postgres
	@exec bin/vacancy dev $(ARGS)

build:
	GOWORK=off go build -o bin/vacancy ./services/vacancy

test:
	@scripts/need postgres locales redis prometheus chromium
	$(TEST) ./...
	$(TEST) -v -p 1 -timeout 30m ./e2e/...

lint:
	GOWORK=off go build ./...
	go vet ./... ./e2e/...
	$(LINT) run ./... ./e2e/...

dist:
	scripts/dist
