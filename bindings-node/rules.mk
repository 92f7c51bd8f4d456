.PHONY: build-addon build-node build-npm clippy-node lint-node test-node package-node bench-node soak-node soak-undici
lint: lint-node
test: test-node
packages: package-node
bench: bench-node
soak: soak-node soak-undici

NODE_MODULES := node_modules/.package-lock.json
$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts --include=dev --no-audit --no-fund

glue := target/wasm/glue
wasm_target := --package libbreaker-wasm --target wasm32-unknown-unknown --target-dir target/wasm
compiled_wasm := target/wasm/wasm32-unknown-unknown/wasm/libbreaker_wasm.wasm
# Cargo decides whether there is anything to do, and leaves the file alone if not.
.PHONY: ask-cargo
$(compiled_wasm): ask-cargo | need-rust-wasm
	$(call cargo_of,rust-wasm) build --quiet --profile wasm $(wasm_target)

# Inlining only small functions leaves more repetition to compress. The lowest addresses are the far end of the stack.
smallest := -Oz --flatten --rereloop -Oz --gufa -Oz --one-caller-inline-max-function-size=30 \
  --zero-filled-memory --low-memory-unused --strip-debug --strip-target-features
$(glue)/libbreaker.wasm: $(compiled_wasm) bindings-node/rules.mk | $(NODE_MODULES)
	cargo run --quiet --package libbreaker-bindgen -- $< $(glue)
	npx wasm-opt $(smallest) $(glue)/libbreaker_wasm_bg.wasm -o $@

build-addon:
	cargo build --quiet --release --package libbreaker-node

# $(call write_lib,FLAGS)
define write_lib
	rm -rf bindings-node/lib
	node bindings-node/build.js $1
	npx tsc --project bindings-node
	node bindings-node/declare.js
endef

build-node: $(NODE_MODULES) $(glue)/libbreaker.wasm build-addon
	$(call write_lib)

.PHONY: build-node-without-wasm
build-node-without-wasm: $(NODE_MODULES) build-addon
	$(call write_lib,--without-wasm)

# What npm runs to install from a git URL. It hides the output of a build that succeeds, so this tells the terminal too.
addon_alone := libbreaker was built with its Node addon alone, and will not run in a browser. \
  For both, run: rustup target add wasm32-unknown-unknown, and install libbreaker again.
build-npm: need-git need-cc need-cargo need-node
	if scripts/tools rust-wasm; then $(MAKE) build-node; else $(MAKE) build-node-without-wasm; \
	  echo '$(addon_alone)' >&2; [ -t 2 ] || (echo '$(addon_alone)' >/dev/tty) 2>/dev/null || true; fi

clippy-node: | need-clippy need-rust-wasm
	cargo clippy --quiet --package=libbreaker-{bridge,node,bindgen} -- -D warnings
	$(call clippy_of,rust-wasm) --quiet $(wasm_target) -- -D warnings

lint-node: build-node clippy-node
	npx biome ci --error-on-warnings
	diff -u bindings-node/api.txt target/npm-api.txt || { echo 'If the change of API is meant: cp target/npm-api.txt bindings-node/api.txt'; exit 1; }
	[ "$$(node -p 'require("./package.json").version')" = $(VERSION) ] || { echo 'Run: npm version --no-git-tag-version $(VERSION)'; exit 1; }

# $(call on_both_engines,COMMAND)
on_both_engines = for engine in napi wasm; do LIBBREAKER_ENGINE=$$engine $1; done
bundle_size = node bindings-node/size.js "$$($(found)/rust-wasm/bin/rustc --version)"
node_tests := --test --test-reporter=dot --test-concurrency=2 bindings-node/test/*.test.js
# A fixed young generation keeps the collector's own growth out of the measurement.
node_soak := node --expose-gc --max-semi-space-size=4 bindings-node/test/soak.js

test-node: build-node | need-promtool need-chromium
	$(call on_both_engines,node $(node_tests))
	$(call on_both_engines,$(node_soak) 100000)
	npx tsc --ignoreConfig --noEmit --strict --exactOptionalPropertyTypes --module nodenext --target es2022 bindings-node/test/types.ts
	$(bundle_size)
	for example in $$(scripts/doc-examples js mjs target/examples/javascript docs/javascript.md docs/javascript-clients.md); do node $$example >/dev/null; done
	$(browsers) node --test --test-reporter=dot bindings-node/test/axios.browser.js

soak-node: build-node | need-promtool need-node24
	$(call on_both_engines,MEMORY_RUNS=1000000 $(NODE24) $(node_tests))
	$(call on_both_engines,$(node_soak))

# undici 8 needs a later Node than the other tests run on.
soak-undici: build-node | need-node24
	npm install --silent --prefix target/undici undici@8.14.1
	UNDICI=$(CURDIR)/target/undici/node_modules/undici/index.js \
	  $(NODE24) --test --test-reporter=dot bindings-node/test/{undici,http-adapters}.test.js

package-node: build-node
	mkdir -p $(PACKAGES)
	npm pack --silent --ignore-scripts --pack-destination $(PACKAGES)

NODE_PEERS := bench/node/node_modules/.package-lock.json
$(NODE_PEERS): bench/node/package.json
	cd bench/node && npm install --silent --no-package-lock
	touch $@

bench-node: build-node $(NODE_PEERS) | need-node24
	mkdir -p target/bench
	$(NODE24) bench/node/bench.js > target/bench/node.json
	$(bundle_size) > target/bench/bundle.json

-include bindings-node/web.mk
