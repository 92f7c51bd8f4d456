C_LIB := target/release/libbreaker.so

.PHONY: build-c header-c

build-c:
	cargo build --release --package libbreaker-c

header-c: | $(CBINDGEN)
	$(CBINDGEN) --quiet --output bindings-c/breaker.h bindings-c
