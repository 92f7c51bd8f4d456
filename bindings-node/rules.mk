.PHONY: build-node lint-node test-node dist-node bench-node soak-node
lint: lint-node
test: test-node
dist: dist-node
bench: bench-node
soak: soak-node

NODE_MODULES := node_modules/.package-lock.json
$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts

glue := target/wasm/glue
wasm_target := --package libbreaker-wasm --target wasm32-unknown-unknown --target-dir target/wasm
compiled_wasm := target/wasm/wasm32-unknown-unknown/wasm/libbreaker_wasm.wasm
# Cargo decides whether there is anything to do, and leaves the file alone if not.
.PHONY: ask-cargo
$(compiled_wasm): ask-cargo | $(WASM_RUST)
	$(WASM_CARGO) build --quiet --profile wasm $(wasm_target)

$(glue)/libbreaker.wasm: $(compiled_wasm) | $(NODE_MODULES)
	cargo run --quiet --package libbreaker-bindgen -- $< $(glue)
	npx wasm-opt -Oz --traps-never-happen --strip-debug --strip-target-features $(glue)/libbreaker_wasm_bg.wasm -o $@

build-node: $(NODE_MODULES) $(glue)/libbreaker.wasm
	cargo build --quiet --release --package libbreaker-node
	rm -rf bindings-node/lib
	npx tsc --project bindings-node
	node bindings-node/build.js

lint-node: build-node
	npx biome ci --error-on-warnings

node_tests := --test --test-reporter=dot bindings-node/test/*.test.js
test-node: build-node | $(PROMTOOL)
	for engine in napi wasm; do PROMTOOL=$(PROMTOOL) LIBBREAKER_ENGINE=$$engine node $(node_tests); done

dist-node: build-node
	mkdir -p dist
	npm pack --silent --ignore-scripts --pack-destination dist

-include bindings-node/web.mk
