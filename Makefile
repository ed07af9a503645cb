# RACE=1 runs the tests, and the binary that they drive, under the race detector.
TEST = go test $(if $(RACE),-race) -count=1
LINT_VERSION = v2.12.2
GOLANGCI ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION))

.PHONY: run build servers test staleness compat soak guards chart bench lint dist

run: build
	@scripts/need postgres
	@exec bin/vacancy dev $(ARGS)

build:
	GOWORK=off go build -o bin/vacancy ./services/vacancy

servers:
	@scripts/need postgres locales redis pgbouncer prometheus chromium

test: servers
	$(TEST) ./...
	$(TEST) -v -timeout 30m -parallel 4 ./e2e
	$(TEST) -v ./e2e/simulation
	VACANCY_SKIP_FAULT='million-row|row too large' $(TEST) -v -timeout 30m -parallel 3 ./e2e/staleness

# Every fault, with the four that move too much data for `make test`.
staleness:
	@scripts/need postgres redis pgbouncer
	$(TEST) -v -timeout 30m -parallel 3 ./e2e/staleness

# Compares this checkout with each release in internal/rig/release.go, which it builds from git's history.
compat:
	@scripts/need postgres redis
	$(TEST) -timeout 30m -parallel 4 ./e2e/compat

# Random faults for DURATION. SEED repeats a schedule.
DURATION ?= 20m
soak:
	@scripts/need postgres redis
	VACANCY_SOAK=$(DURATION) VACANCY_SEED=$(SEED) $(TEST) -v -timeout 0 -run TestSoak ./e2e/staleness

# Shows that the staleness suite fails when each guard is taken out.
guards:
	@scripts/need postgres redis
	VACANCY_GUARDS=1 $(TEST) -v -timeout 30m -run DisabledGuard ./e2e/staleness

# Installs the chart into a real API server, and runs its containers as plain processes.
chart:
	@scripts/need postgres
	@command -v kube-apiserver >/dev/null || [ -d .tools/kubernetes ] || \
		micromamba create -q -y -p "$$PWD/.tools/kubernetes" -c conda-forge kubernetes-helm kubernetes-server kubernetes-client etcd
	PATH="$$PATH:$$PWD/.tools/kubernetes/bin" $(TEST) -v ./e2e/chart

# Rewrites the tables and charts of docs/performance.md. ONLY chooses benchmarks.
ONLY ?= .
bench:
	@scripts/need postgres redis
	go test -v -run '^$$' -bench '$(ONLY)' -benchtime 1x -timeout 0 ./e2e/bench

lint:
	GOWORK=off go build ./...
	go vet ./... ./e2e/...
	$(GOLANGCI) run ./... ./e2e/...

dist:
	scripts/dist
