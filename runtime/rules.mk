.PHONY: build-rust build-rust-tests lint-rust test-rust lint-platforms package-rust bench-rust soak-rust soak-oldest-rust api-rust fuzz-rust
lint: lint-rust lint-platforms
test: test-rust
packages: package-rust
bench: bench-rust
soak: soak-rust soak-oldest-rust

rust_crates := --package libbreaker-core --package libbreaker-host --package libbreaker
FUZZ_SECONDS ?= 60

build-rust:
	cargo build $(rust_crates) --all-features

build-rust-tests:
	cargo test --quiet --no-run $(rust_crates) --all-features

lint-rust: api-rust | need-clippy
	for crate in core runtime; do \
	  diff -u $$crate/api.txt target/$$crate-api.txt || { echo "The API has changed. If you mean it: cp target/$$crate-api.txt $$crate/api.txt" >&2; exit 1; }; \
	done
	cargo clippy --quiet $(rust_crates) --all-features --all-targets --test soak -- -D warnings
	cargo clippy --quiet --package libbreaker --package=libbreaker-{bench,fuzz,loom} --no-default-features --lib --bins --test models -- -D warnings
	cargo clippy --quiet --manifest-path core/tests/no_std/Cargo.toml --target-dir target -- -D warnings

native_crates := $(rust_crates) --package=libbreaker-{c,cli,node,python}
# This links nothing, so ring's C code, which would need each system's own headers, is left out.
# $(call check_for,TARGET)
check_for = --target $1 --config 'target.$1.ring_core_0_17_14_.rustc-link-lib=[]'
lint-platforms: | need-clippy need-rust-cross
	PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 $(call clippy_of,rust-cross) --quiet $(native_crates) --all-features \
	  --target-dir target/cross $(call check_for,aarch64-apple-darwin) $(call check_for,x86_64-pc-windows-msvc) -- -D warnings

soak-oldest-rust: | need-rust-oldest
	$(without_maturin) $(call cargo_of,rust-oldest) build --quiet --locked \
	  $(native_crates) --package libbreaker-bindgen --all-features --target-dir target/oldest

api-rust:
	rm -rf target/doc/libbreaker{,_core}
	RUSTDOCFLAGS='-D warnings' cargo doc --quiet --no-deps $(rust_crates) --all-features
	scripts/list-api target/doc/libbreaker_core > target/core-api.txt
	scripts/list-api target/doc/libbreaker > target/runtime-api.txt

test-rust: package-rust | need-promtool need-redis-server
	cargo test --quiet $(rust_crates) --all-features
	tests/install/rust/check $(VERSION)

package-rust:
	cargo package --quiet $(rust_crates) --allow-dirty --no-verify
	mkdir -p $(PACKAGES)
	cp target/package/libbreaker{,-core,-host}-$(VERSION).crate $(PACKAGES)

bench-rust:
	mkdir -p target/bench
	cargo run --quiet --release --package libbreaker-bench > target/bench/rust.json

soak-rust: fuzz-rust
	cargo test --quiet --package libbreaker-loom
	cargo test --quiet --release --package libbreaker --no-default-features --test soak -- --nocapture

# Coverage-guided, on stable Rust. libFuzzer is C++, so the machine's own compiler links it.
fuzz_flags := -Clinker=c++ -Cdebug-assertions -Cpasses=sancov-module \
  $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)
fuzz-rust: | need-c++
	mkdir -p target/fuzz/corpus
	RUSTFLAGS='$(fuzz_flags)' cargo run --quiet --release --target "$$(rustc --print host-tuple)" --package libbreaker-fuzz --features linked -- \
	  target/fuzz/corpus host/tests/fuzz/seeds -max_total_time=$(FUZZ_SECONDS) -max_len=400 -timeout=20 -artifact_prefix=target/fuzz/ -verbosity=0 -print_funcs=0 -print_final_stats=1
