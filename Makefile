# Each host's folder has a rules.mk that adds its own build-, lint-, test-, dist-, bench- and soak- goals to these.
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
# The hosts share one target/ folder, and some tests need the machine to themselves.
.NOTPARALLEL:
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

.PHONY: help demo test prepare build-ahead lint dist bench soak clean
help:
	@echo 'make demo    watch Node and Python clients ride out an outage'
	@echo '             (see also demo-browser and demo-fleet)'
	@echo 'make test    run every linter and test suite'
	@echo 'make lint    run the linters alone'
	@echo 'make generate  rewrite the files that come from schema/'
	@echo 'make dist    write the packages to dist/'
	@echo 'make bench   measure beside other breakers and rewrite the figures in docs/'
	@echo 'make soak    run the slow checks'
	@echo 'make clean   remove what was built, and keep the installed tools'

test: prepare lint build-ahead

clean:
	rm -rf dist target

include scripts/tools.mk
include $(wildcard */rules.mk)

# These two only save time. Linking a release build takes one core for most of a minute, so other work runs beside it.
prepare: | $(PYTHON)
	printf '%s\n' 'build-c build-python build-addon' \
	  '$(glue)/libbreaker.wasm $(CBINDGEN) $(CHROMIUM) $(PROMTOOL) $(REDIS_SERVER) lint-cli lint-rust clippy-node clippy-python' | \
	  xargs -L 1 -P 2 $(MAKE) --no-print-directory

# The first suites leave a core idle. The goals that need these builds wait on Cargo's lock, and report any error.
build-ahead:
	nice -n 19 $(MAKE) build-cli build-rust-tests >/dev/null 2>&1 &
