BREAKER := $(CURDIR)/target/release/breaker
CLI_OUT := target/cli
CLI_PACKAGE := libbreaker-cli-$(VERSION)-$(PLATFORM)

.PHONY: build-cli lint-cli test-cli package-cli screenshot-cli
lint: lint-cli
test: test-cli
packages: package-cli

build-cli:
	cargo build --quiet --release --package libbreaker-cli

lint-cli: $(NODE_MODULES) | need-clippy
	cargo clippy --quiet --package libbreaker-cli -- -D warnings
	npx biome ci --error-on-warnings cli

# The subcommands are tested with the fleet, in tests/fleet/test_command.py.
test-cli: package-cli build-node | need-chromium need-redis-server
	tar -xf $(PACKAGES)/$(CLI_PACKAGE).tar.gz -C $(CLI_OUT)
	[ "$$($(CLI_OUT)/$(CLI_PACKAGE)/breaker --version)" = 'breaker $(VERSION)' ]
	$(browsers) BREAKER=$(BREAKER) node --test --test-reporter=dot cli/tests/page.test.js

package-cli: build-cli
	rm -rf $(CLI_OUT)
	mkdir -p $(CLI_OUT)/$(CLI_PACKAGE)
	cp $(BREAKER) $(CLI_OUT)/$(CLI_PACKAGE)
	scripts/archive $(CLI_OUT)/$(CLI_PACKAGE) docs/command.md $(PACKAGES)
	rm -r $(CLI_OUT)/$(CLI_PACKAGE)

screenshot-cli: build-cli build-node | need-chromium
	$(browsers) BREAKER=$(BREAKER) node cli/tests/screenshot.js docs/fleet-page.png
