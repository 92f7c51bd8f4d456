# Each host's package- goal writes its packages here, for this machine. The tests install those.
export PACKAGES := $(CURDIR)/target/packages

.PHONY: packages dist soak-release
test: packages

# The same packages in dist/, built to run on other machines too. dist-HOST writes one host's.
portable_make = scripts/portable $(MAKE) --no-print-directory PACKAGES=$(CURDIR)/dist
dist: need-prerequisites need-venv need-jdk need-jdk22 need-mvn
	rm -rf dist
	$(portable_make) packages

dist-%:
	$(portable_make) package-$*

# What the release workflow does, with this machine's share alone. It leaves the result in dist/.
ifeq ($(SYSTEM),linux)
soak: soak-release
soak-release: .venv/bin/maturin | need-actionlint need-shellcheck need-portable-gcc
	actionlint
	rm -rf target/native
	PATH="$$PATH:$(VENV)/bin"; scripts/build-native; scripts/build-native musl
	tests/install/musl target/native/dist
	scripts/assemble-release
endif
