# The project's commands; docs/testing.md describes them. Meson and Ninja do the building.

.PHONY: all dev install uninstall package systemd-test bare-test fixtures clean deps demo cluster-demo test unit sim soak e2e fuzz bench lint format
.NOTPARALLEL:

PREFIX ?= /usr/local
# The build that is installed.
FROM = build/release
# Debian's Python, which sees the packages that `make deps` installs.
PYTHON ?= /usr/bin/python3
SECONDS ?= 60
# End-to-end tests mostly wait, so more of them run at once than there are cores.
WORKERS ?= $(shell echo $$((3 * $$(nproc))))

helpers = $(patsubst src/%/main.c,muster-%,$(wildcard src/keeper/main.c src/fetch/main.c src/proxy/main.c))

all:
	@scripts/build release
	@ln -sf $(addprefix release/,muster $(helpers)) build/

dev:
	@scripts/build dev

install: all
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' packaging/install $(FROM)

uninstall:
	@DESTDIR='$(DESTDIR)' PREFIX='$(PREFIX)' packaging/install --remove

package:
	@scripts/deps build
	@$(MAKE) --no-print-directory all
	@packaging/make-deb $(FROM) build

# Too slow for CI, and both need root and Debian's archive.
systemd-test: deps
	@scripts/deps slow
	@scripts/build release all test-app
	@packaging/make-test-machine $(FROM)
	@MUSTER_BUILD=release $(PYTHON) -m pytest -q tests/e2e/slow_systemd.py

bare-test: deps
	@scripts/deps slow
	@scripts/bare-root make $(or $(T),demo test)

fixtures:
	@scripts/build dev all test-app
	@MUSTER_BUILD=dev PYTHONPATH=tests/e2e $(PYTHON) -m format_fixtures

clean:
	rm -rf build

deps:
	@scripts/deps

demo:
	@scripts/deps build
	@$(MAKE) --no-print-directory all
	@$(PYTHON) scripts/demo.py build/muster

cluster-demo:
	@scripts/deps build
	@command -v etcd >/dev/null || scripts/deps
	@$(MAKE) --no-print-directory all
	@$(PYTHON) scripts/cluster_demo.py build/muster

# Goes on if something cannot be installed: the tests that need it say so.
test:
	@scripts/deps || true
	@$(PYTHON) -u scripts/run_tests.py -n $(WORKERS)

unit:
	@scripts/build dev unit-tests
	@set -f; build/dev/unit-tests $(T)

sim:
	@scripts/build release sim
	@$(if $(SEED),build/release/sim $(SEED),build/release/sim 1 2000 && $(PYTHON) scripts/mutations.py $(T))

# A long run is one of those below, or a file tests/e2e/soak_NAME.py. Without T, all of them in turn.
soaks = simulation mutations sanitizers threads $(patsubst tests/e2e/soak_%.py,%,$(wildcard tests/e2e/soak_*.py))
# Other goals give T colons (pytest's FILE::TEST), which make would read as a part of this rule.
soak: $(addprefix soak-,$(or $(subst :,\:,$(T)),$(soaks)))

SEEDS ?= 100000
first_seed = $(if $(filter command line,$(origin FROM)),$(FROM),2001)
soak-simulation:
	@scripts/build release sim
	@build/release/sim $(first_seed) $(SEEDS)

soak-mutations:
	@scripts/build release sim
	@$(PYTHON) scripts/mutations.py --rare

soak-sanitizers:
	@$(MAKE) --no-print-directory e2e MUSTER_BUILD=dev T=

# Only muster itself has threads. These tests reach all that it does on them.
threaded = agent_restarts allocation_access artifacts cluster_store connect docker identity many_probes metrics networks nodes storage tasks templates
soak-threads:
	@scripts/build release all test-app
	@scripts/build threads muster
	@cp $(addprefix build/release/,$(helpers) test-app) build/threads/
	@MUSTER_BUILD=threads $(PYTHON) -m pytest -q -n $(WORKERS) $(threaded:%=tests/e2e/test_%.py)

soak-%: tests/e2e/soak_%.py
	@scripts/build release all test-app
	@MUSTER_BUILD=release $(PYTHON) -m pytest -q -s -n 0 $<

e2e: export MUSTER_BUILD ?= dev
e2e:
	@scripts/build $(MUSTER_BUILD) all test-app
	@$(PYTHON) -m pytest -q -n $(WORKERS) $(T)

fuzz:
	@scripts/fuzz '$(T)' $(SECONDS)

bench: export MUSTER_BUILD = release
bench: deps
	@scripts/build release all test-app simulated-nodes
	@PYTHONPATH=bench:tests/e2e $(PYTHON) -u -m runner $(T)

lint:
	@$(PYTHON) scripts/lint.py $(FILES)

format:
	@$(PYTHON) scripts/lint.py --format $(FILES)
