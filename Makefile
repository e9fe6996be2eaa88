# The project's commands; docs/testing.md describes them. Meson and Ninja do the building.

.PHONY: all dev unit e2e fuzz clean
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:

# Debian's Python, which sees the packages that `make deps` installs.
PYTHON ?= /usr/bin/python3
SECONDS ?= 60
# End-to-end tests mostly wait, so more of them run at once than there are cores.
WORKERS ?= $(shell echo $$((2 * $$(nproc))))

all:
	@scripts/build release
	@for program in muster muster-keeper muster-fetch muster-proxy; do \
	    test ! -e build/release/$$program || ln -sf release/$$program build/$$program; done

dev:
	@scripts/build dev

unit:
	@scripts/build dev unit-tests
	@build/dev/unit-tests $(T)

e2e: export MUSTER_BUILD ?= dev
e2e:
	@scripts/build $(MUSTER_BUILD) all test-app
	@$(PYTHON) -m pytest -q -n $(WORKERS) $(T)

fuzz:
	@scripts/fuzz '$(T)' $(SECONDS)

clean:
	rm -rf build
