# What the npm package does outside Node's own test suite: browsers, other runtimes, installs and the examples.
.PHONY: demo-browser test-web bench-web soak-web
test: test-web
bench: bench-web
soak: soak-web

WEB_TEST = $(browsers) TARBALL=$(PACKAGES)/libbreaker-$(VERSION).tgz node --test --test-timeout=300000

demo-browser: build-node
	node examples/browser/serve.mjs

test-web: package-node | need-chromium need-promtool
	$(WEB_TEST) tests/web/*.test.js

bench-web: build-node $(NODE_PEERS) | need-chromium
	mkdir -p target/bench
	$(browsers) node bench/browser/bench.js > target/bench/web.json

soak-web: package-node | need-firefox
	$(WEB_TEST) --test-concurrency=1 tests/web/*.soak.js
