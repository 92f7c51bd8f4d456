# Each host's folder has a rules.mk that adds its own build-, lint-, test-, dist-, bench- and soak- goals to these.
.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
# The hosts share one target/ folder, and each of their tools already uses every core.
.NOTPARALLEL:
SHELL := bash
.SHELLFLAGS := -euo pipefail -c

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

.PHONY: help demo test lint dist bench soak clean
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

test: lint

clean:
	rm -rf dist target

include scripts/tools.mk
include $(wildcard */rules.mk)
