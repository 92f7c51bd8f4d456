# Each host's folder has a rules.mk that adds its own build-, lint-, test-, package-, bench- and soak- goals to these.
# The rules keep to what macOS has too: GNU make 3.81, bash 3.2 and BSD's utilities.
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
# The hosts share one target/ folder, and some tests need the machine to themselves.
.NOTPARALLEL:
SHELL := bash -euo pipefail

# An older make has no `or`, and gives nothing for it.
ifeq ($(or yes),)
$(error These rules need GNU make 3.81 or later)
endif
ifneq ($(and $(word 2,$(CURDIR)),$(filter-out help demo build-npm build-node%,$(MAKECMDGOALS))),)
$(error This goal needs a checkout whose path has no space in it)
endif

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
SYSTEM := $(shell uname -s | tr A-Z a-z)
PLATFORM := $(SYSTEM)-$(patsubst arm64,aarch64,$(shell uname -m))
SHARED_SUFFIX := $(if $(filter darwin,$(SYSTEM)),dylib,so)

.PHONY: help demo test prepare build-ahead lint bench soak clean
help:
	@echo 'make demo      watch Node and Python clients ride out an outage'
	@echo '               (see also demo-browser and demo-fleet)'
	@echo 'make test      run every linter and test suite'
	@echo 'make lint      run the linters alone'
	@echo 'make generate  rewrite the files that come from schema/'
	@echo 'make dist      write the packages to dist/'
	@echo 'make bench     measure beside other breakers and rewrite the figures in docs/'
	@echo 'make soak      run the slow checks'
	@echo 'make clean     remove what was built, and keep the installed tools'

# A missing tool is named before anything is built.
test: need-prerequisites need-test-tools prepare lint build-ahead
soak: need-prerequisites need-soak-tools

clean:
	rm -rf dist target

include scripts/tools.mk $(sort $(wildcard */rules.mk)) scripts/packages.mk

# These two only save time. Linking a release build takes one core for most of a minute, so other work runs beside it.
prepare: | $(venv)
	printf '%s\n' 'build-c build-python build-addon' \
	  '$(glue)/libbreaker.wasm need-cbindgen lint-cli lint-rust clippy-node clippy-python' | xargs -L 1 -P 2 $(MAKE) --no-print-directory

# The first suites leave a core idle. The goals that need these builds wait on Cargo's lock, and report any error.
build-ahead:
	nice -n 19 $(MAKE) build-cli build-rust-tests build-demo >/dev/null 2>&1 &
