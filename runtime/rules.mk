.PHONY: build-rust build-rust-tests lint-rust test-rust package-rust dist-rust bench-rust soak-rust api-rust fuzz-rust
lint: lint-rust
test: test-rust
dist: dist-rust
bench: bench-rust
soak: soak-rust

rust_crates := --package libbreaker-core --package libbreaker-host --package libbreaker
FUZZ_SECONDS ?= 60

build-rust:
	cargo build $(rust_crates) --all-features

build-rust-tests:
	cargo test --quiet --no-run $(rust_crates) --all-features

lint-rust: api-rust
	for crate in core runtime; do \
	  diff -u $$crate/api.txt target/$$crate-api.txt || { echo "The API has changed. If you mean it: cp target/$$crate-api.txt $$crate/api.txt" >&2; exit 1; }; \
	done
	cargo clippy --quiet $(rust_crates) --all-features --all-targets --test soak -- -D warnings
	cargo clippy --quiet --package libbreaker --package=libbreaker-{bench,fuzz,loom} --no-default-features --lib --bins --test models -- -D warnings
	cargo clippy --quiet --manifest-path core/tests/no_std/Cargo.toml --target-dir target -- -D warnings

api-rust:
	rm -rf target/doc/libbreaker{,_core}
	RUSTDOCFLAGS='-D warnings' cargo doc --quiet --no-deps $(rust_crates) --all-features
	scripts/list-api target/doc/libbreaker_core > target/core-api.txt
	scripts/list-api target/doc/libbreaker > target/runtime-api.txt

test-rust: package-rust | $(PROMTOOL) $(REDIS_SERVER)
	PROMTOOL=$(PROMTOOL) REDIS_SERVER=$(REDIS_SERVER) cargo test --quiet $(rust_crates) --all-features
	tests/install/rust/check $(VERSION)

package-rust:
	cargo package --quiet $(rust_crates) --allow-dirty --no-verify

dist-rust: package-rust
	mkdir -p dist
	cp target/package/libbreaker{,-core,-host}-$(VERSION).crate dist/

bench-rust:
	mkdir -p target/bench
	cargo run --quiet --release --package libbreaker-bench > target/bench/rust.json

soak-rust: fuzz-rust
	cargo test --quiet --package libbreaker-loom
	cargo test --quiet --release --package libbreaker --no-default-features --test soak -- --nocapture

# Coverage-guided, on stable Rust. libFuzzer is C++, so the machine's own compiler links it.
fuzz_flags := -Clinker=c++ -Cdebug-assertions -Cpasses=sancov-module \
  $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
fuzz-rust:
	mkdir -p target/fuzz/corpus
	RUSTFLAGS='$(fuzz_flags)' cargo run --quiet --release --target host-tuple --package libbreaker-fuzz --features linked -- \
	  target/fuzz/corpus host/tests/fuzz/seeds -max_total_time=$(FUZZ_SECONDS) -max_len=400 -timeout=20 -artifact_prefix=target/fuzz/ -verbosity=0 -print_funcs=0 -print_final_stats=1
