BREAKER := $(CURDIR)/target/release/breaker
CLI_OUT := target/cli
CLI_PACKAGE := libbreaker-cli-$(VERSION)-$(shell uname -s | tr A-Z a-z)-$(shell uname -m)

.PHONY: build-cli lint-cli test-cli package-cli dist-cli screenshot-cli
lint: lint-cli
test: test-cli
dist: dist-cli

build-cli:
	cargo build --quiet --release --package libbreaker-cli

lint-cli: $(NODE_MODULES)
	cargo clippy --quiet --package libbreaker-cli -- -D warnings
	npx biome ci --error-on-warnings cli

# The subcommands are tested with the fleet, in tests/fleet/test_command.py.
test-cli: package-cli build-node | $(CHROMIUM) $(REDIS_SERVER)
	tar --extract --file $(CLI_OUT)/$(CLI_PACKAGE).tar.gz --directory $(CLI_OUT)
	[ "$$($(CLI_OUT)/$(CLI_PACKAGE)/breaker --version)" = 'breaker $(VERSION)' ]
	BREAKER=$(BREAKER) REDIS_SERVER=$(REDIS_SERVER) node --test --test-reporter=dot cli/tests/page.test.js

package-cli: build-cli
	rm -rf $(CLI_OUT)
	mkdir -p $(CLI_OUT)/$(CLI_PACKAGE)
	cp $(BREAKER) LICENSE-* $(CLI_OUT)/$(CLI_PACKAGE)
	scripts/copy-manual docs/command.md $(CLI_OUT)/$(CLI_PACKAGE)
	tar --create --gzip --owner=0 --group=0 --file $(CLI_OUT)/$(CLI_PACKAGE).tar.gz --directory $(CLI_OUT) $(CLI_PACKAGE)
	rm -r $(CLI_OUT)/$(CLI_PACKAGE)

dist-cli: package-cli
	mkdir -p dist && cp $(CLI_OUT)/$(CLI_PACKAGE).tar.gz dist

screenshot-cli: build-cli build-node | $(CHROMIUM)
	BREAKER=$(BREAKER) node cli/tests/screenshot.js docs/fleet-page.png
