# RACE=1 runs the tests, and the binary that they drive, under the race detector.
RACE_FLAG = $(if $(RACE),-race)
# Vetting is left to `make lint`.
TEST = go test $(RACE_FLAG) -vet=off -count=1
VACANCY_TEST_BINARY ?= $(CURDIR)/bin/vacancy-test
TEST_WITH_BINARY = VACANCY_TEST_BINARY="$(VACANCY_TEST_BINARY)" $(TEST)
STALENESS = $(TEST_WITH_BINARY) -v -timeout 30m -parallel 3 ./e2e/staleness
LINT_VERSION = v2.12.2
GOLANGCI ?= $(or $(shell command -v golangci-lint),go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION))

.PHONY: run build servers test-binary test test-packages test-e2e faults staleness compat soak guards chart patroni apps image bench lint dist

run: build
	@scripts/need postgres
	@exec bin/vacancy dev $(ARGS)

build:
	GOWORK=off go build -o bin/vacancy ./services/vacancy

servers:
	@scripts/need postgres locales redis pgbouncer prometheus chromium curl node python

# The pages' linters, and the libraries that the field is tested with.
node_modules: package-lock.json
	@scripts/need node
	npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

# Python's linter, type checker and packer, and the Django that the validator is tried in.
.tools/python:
	if command -v micromamba >/dev/null; then \
		micromamba create -q -y -p "$$PWD/$@" -c conda-forge python=3.12 django djangorestframework psycopg ruff mypy python-build setuptools pip; \
	else \
		python3 -m venv $@ && $@/bin/pip install -q django djangorestframework 'psycopg[binary]' ruff mypy build setuptools; \
	fi

# One binary serves the tests of every package, which would otherwise each link their own.
test-binary:
	go build $(RACE_FLAG) -ldflags=-w -o bin/vacancy-test ./services/vacancy

# The packages' tests mostly compile and the end-to-end ones mostly wait, so they run side by side. The numbers suit two cores.
# The faults come after, since their nodes keep a bound of half a second only on a machine with time to spare.
test: TIERS ?= sample
test: servers test-binary
	@$(MAKE) --no-print-directory -j2 test-e2e test-packages
	VACANCY_TIER=$(TIERS) $(STALENESS)

test-packages:
	$(TEST_WITH_BINARY) -p 3 ./... ./e2e/simulation

# FULL=1 runs every case of the tests that repeat over many locales, seeds, checkers or faults of Redis.
test-e2e: node_modules
	$(TEST_WITH_BINARY) $(if $(FULL),,-short) -v -timeout 30m -parallel 6 ./e2e

# The faults that `make test` leaves out, but for the heavy ones.
faults: test-binary
	@scripts/need postgres redis pgbouncer
	VACANCY_TIER=regular $(STALENESS) -run TestThePromiseHolds

# Every fault, with the heavy ones.
staleness: test-binary
	@scripts/need postgres redis pgbouncer
	$(STALENESS)

# Compares this checkout with the release in internal/rig/release.go, which it builds from git's history.
compat: test-binary
	@scripts/need postgres redis
	$(TEST_WITH_BINARY) -timeout 30m -parallel 6 ./e2e/compat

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

# Takes a real Patroni through switchovers and failovers.
patroni: test-binary
	@scripts/need postgres patroni etcd
	$(TEST_WITH_BINARY) -v -timeout 30m -parallel 3 ./e2e/patroni

# Installs the packed packages into a real better-auth application and a real Django one.
apps: test-binary node_modules .tools/python
	@scripts/need postgres
	$(TEST_WITH_BINARY) -v ./e2e/apps

# Runs the image, with buildah, as root.
image: dist
	@scripts/need postgres buildah
	$(TEST) -v ./e2e/image

# Rewrites the tables and charts of docs/performance.md. ONLY chooses benchmarks.
ONLY ?= .
bench:
	@scripts/need postgres redis
	go test -v -run '^$$' -bench '$(ONLY)' -benchtime 1x -timeout 0 ./e2e/bench

lint: node_modules .tools/python
	npm run --silent lint
	.tools/python/bin/ruff check --no-cache .
	cd integrations/python && ../../.tools/python/bin/mypy --cache-dir /dev/null
	.tools/python/bin/mypy --strict --cache-dir /dev/null scripts/confusables.py
	GOWORK=off go build ./...
	go vet ./...
	$(GOLANGCI) run ./... ./e2e/...

dist: node_modules .tools/python
	scripts/dist
