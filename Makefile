# The project's commands; docs/testing.md describes them. Meson and Ninja do the building.

.PHONY: all dev unit fuzz clean
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:

SECONDS ?= 60

all:
	@scripts/build release
	@for program in muster muster-keeper muster-fetch muster-proxy; do \
	    test ! -e build/release/$$program || ln -sf release/$$program build/$$program; done

dev:
	@scripts/build dev

unit:
	@scripts/build dev unit-tests
	@build/dev/unit-tests $(T)

fuzz:
	@scripts/fuzz '$(T)' $(SECONDS)

clean:
	rm -rf build
