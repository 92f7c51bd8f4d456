# What the npm package does outside Node's own test suite: browsers, other runtimes, installs and the examples.
.PHONY: demo-browser test-web bench-web soak-web
test: test-web
bench: bench-web
soak: soak-web

WEB_TEST := PROMTOOL=$(PROMTOOL) TARBALL=$(CURDIR)/dist/libbreaker-$(VERSION).tgz node --test --test-timeout=300000

demo-browser: build-node
	node examples/browser/serve.mjs

test-web: dist-node | $(CHROMIUM) $(PROMTOOL)
	$(WEB_TEST) tests/web/*.test.js

bench-web: build-node $(NODE_PEERS) | $(CHROMIUM)
	mkdir -p target/bench
	node bench/browser/bench.js > target/bench/web.json

soak-web: dist-node
	$(WEB_TEST) --test-concurrency=1 tests/web/*.soak.js
