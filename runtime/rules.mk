.PHONY: build-rust lint-rust test-rust
lint: lint-rust
test: test-rust

rust_crates := --package libbreaker-core --package libbreaker --all-features
# $(call rust_apart,FOLDER) selects a crate outside the workspace.
rust_apart = --manifest-path $1/Cargo.toml --target-dir target

build-rust:
	cargo build $(rust_crates)

lint-rust:
	cargo clippy $(rust_crates) --all-targets -- -D warnings
	cargo clippy $(call rust_apart,core/tests/no_std) -- -D warnings

test-rust: | $(PROMTOOL)
	PROMTOOL=$(PROMTOOL) cargo test --quiet $(rust_crates)
