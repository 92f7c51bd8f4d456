# Goals that span the hosts.
.PHONY: build-demo generate lint-repo test-scripts test-docs test-installs
lint: lint-repo
test: test-scripts test-docs demo
soak: test-installs

# The demo has a folder of its own, with unoptimized builds of just the addon and Python's module.
demo_folder := target/demo
build-demo:
	$(without_maturin) cargo build --package libbreaker-node --package libbreaker-python

demo: need-prerequisites $(NODE_MODULES) build-demo
	@rm -rf $(demo_folder)
	@cp -R examples/demo $(demo_folder)
	@cp -R package.json bindings-python/python/libbreaker $(demo_folder)
	@cp target/debug/lib_native.$(SHARED_SUFFIX) $(demo_folder)/libbreaker/_native.so
	@node bindings-node/build.js --without-wasm --built target/debug --package $(demo_folder)
	@node $(demo_folder)/demo.mjs python3

generate: | need-rustfmt
	scripts/generate

lint-repo: $(python_packages) | need-rustfmt need-shellcheck
	cargo fmt --all --check
	scripts/version --check
	scripts/generate --check
	scripts/check-api
	$(VENV)/bin/ruff check --quiet scripts tests/scripts
	$(VENV)/bin/ruff format --quiet --diff scripts tests/scripts
	MYPYPATH=scripts $(VENV)/bin/mypy --scripts-are-modules scripts/{archive,check-api,copy-manual,generate,list-api,tools}
	$(VENV)/bin/check-jsonschema --quiet --builtin-schema vendor.github-workflows .github/workflows/*
	git grep --no-index --exclude-standard -lE '^#!.*\b(ba)?sh$$' -- ':!*.md' | xargs shellcheck

test-scripts:
	MAKE=$(MAKE_COMMAND) PYTHONPATH=scripts python3 -m unittest discover --start-directory tests/scripts

# The pages that belong to no one host. Their examples run inside the checkout, where Node finds the package by name.
neutral_pages := README.md $(patsubst %,docs/%.md,adaptive behaviour calls configuration extending metrics observability options recipes tuning)
# The blocks that go to recipes/ are modules, which test-recipes drives.
standalone := grep -v /target/docs/recipes/
test-docs: build-node build-python
	rm -rf target/docs
	scripts/doc-examples toml toml target/docs $(neutral_pages)
	scripts/doc-examples yaml yaml target/docs $(neutral_pages)
	scripts/doc-examples js mjs $(CURDIR)/target/docs $(neutral_pages) | $(standalone) | (cd target/docs && xargs -t -n 1 node)
	scripts/doc-examples python py $(CURDIR)/target/docs $(neutral_pages) | $(standalone) | (cd target/docs && xargs -t -n 1 $(PYTHON))

# Each of these compiles from nothing, which is why `make test` leaves them out.
test-installs: | need-venv need-rust-oldest
	TOOLS=$(tools) OLDEST_RUST=$(found)/rust-oldest scripts/test-git-installs pip npm npm_without_wasm cargo
