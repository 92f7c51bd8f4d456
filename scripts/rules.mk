# Checks of the repository as a whole.
.PHONY: lint-repo
lint: lint-repo
lint-repo:
	cargo fmt --all --check
