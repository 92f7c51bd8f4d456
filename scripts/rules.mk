# Goals that span the hosts.
.PHONY: generate lint-repo test-scripts test-docs test-installs
lint: lint-repo
test: test-scripts test-docs demo dist
soak: test-installs

demo: build-node build-python
	@node examples/demo/demo.mjs $(PYTHON)

# This recipe runs after the hosts' dist- goals.
dist:
	scripts/check-dist dist/*

generate:
	scripts/generate

lint-repo: $(python_packages) | $(ACTIONLINT) $(SHELLCHECK)
	cargo fmt --all --check
	scripts/version --check
	scripts/generate --check
	scripts/check-api
	$(VENV)/bin/ruff check --quiet scripts tests/scripts
	$(VENV)/bin/ruff format --quiet --diff scripts tests/scripts
	MYPYPATH=scripts $(VENV)/bin/mypy --scripts-are-modules scripts/{check-api,copy-manual,generate,list-api}
	$(ACTIONLINT) -shellcheck $(SHELLCHECK)
	git grep --no-index --exclude-standard -lE '^#!.*\b(ba)?sh$$' -- ':!*.md' | xargs $(SHELLCHECK)

test-scripts:
	PYTHONPATH=scripts python3 -m unittest discover --start-directory tests/scripts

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
test-installs:
	TOOLS=$(tools) scripts/test-git-installs pip npm cargo
