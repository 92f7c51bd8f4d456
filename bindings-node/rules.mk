.PHONY: build-node lint-node test-node dist-node bench-node soak-node
lint: lint-node

NODE_MODULES := node_modules/.package-lock.json
$(NODE_MODULES): package-lock.json
	npm ci --ignore-scripts

lint-node: $(NODE_MODULES)
	npx biome ci --error-on-warnings
	npx tsc --project bindings-node

-include bindings-node/web.mk
