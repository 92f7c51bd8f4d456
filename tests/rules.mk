# The fleet, which takes several hosts, the command and a real Redis.
.PHONY: build-members demo-fleet test-fleet soak-fleet bench-fleet
test: test-fleet
soak: soak-fleet
bench: bench-fleet

fleet_classes := target/fleet
compile_member = javac -Xlint:all -Werror -cp $(JVM_JAR) -d $(fleet_classes) examples/fleet/Member.java
member_classpath = CLASSPATH=$(JVM_JAR):$(fleet_classes)
fleet_python = PYTHONPATH=examples/fleet $(PYTHON)

demo-fleet: build-node build-python build-cli
	@PYTHONPATH=examples/fleet $(PYTHON) examples/fleet/demo.py $(BREAKER)

fleet_pytest = BREAKER=$(BREAKER) $(member_classpath) $(fleet_python) -m pytest --quiet

build-members: build-node build-python build-cli build-jvm package-c | need-redis-server need-redis-cli need-openssl
	$(compile_member)
	$(call c_program,tests/fleet/member.c)

test-fleet: demo-fleet build-members | need-promtool need-faketime
	$(fleet_pytest) tests/fleet

# A member of the release that wrote format 1. It has a target folder of its own, since Cargo would take
# its crates for today's, which have the same names and versions.
old_commit := fb32991
old_tree := target/fleet/old
$(old_tree)/target/debug/member: tests/fleet/old_member.rs | need-rustfmt
	rustfmt --edition 2024 --check $<
	mkdir -p $(old_tree)/runtime/src/bin
	git archive $(old_commit) | tar -xf - -C $(old_tree)
	cp $< $(old_tree)/runtime/src/bin/member.rs
	cd $(old_tree) && cargo build --quiet --locked --target-dir target --package libbreaker --bin member

# The second run is of the oldest Redis that we support.
soak-fleet: build-members $(old_tree)/target/debug/member | need-redis6
	$(fleet_pytest) tests/fleet/soak_*.py
	REDIS_SERVER=$(found)/redis6 $(fleet_pytest) tests/fleet/test_store.py -k 'refuses_writes or denied_xread or every_feature'

bench-fleet: build-node build-python build-jvm build-cli | need-redis-server need-redis-cli
	mkdir -p target/bench
	$(fleet_python) bench/fleet/bench.py target/bench/fleet.json
	$(compile_member)
	$(member_classpath) $(fleet_python) bench/fleet/steering.py target/bench/fleet-steering.json $(BREAKER)

# The manual's advice on moving over, beside the libraries that it names.
.PHONY: test-migration test-resilience4j
test: test-migration
test-migration: test-resilience4j build-node build-python $(NODE_PEERS) $(pybreaker)
	node --test --test-reporter=dot tests/migration/*.test.js
	$(PYTHON) -m pytest --quiet tests/migration

migration := target/migration
# JUnit is the one that the Java binding's build has fetched.
migration_path = $(JVM_JAR):$(jvm)/dependency/*:$(migration)/jars/*

$(migration)/jars/fetched: tests/migration/pom.xml | need-jdk22 need-mvn
	rm -rf $(@D)
	$(jvm_mvn) --file $< org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies -DoutputDirectory=$(CURDIR)/$(@D)
	touch $@

# Shallow stack traces, since most of the time would go on those of simulated failures.
test-resilience4j: build-jvm $(migration)/jars/fetched
	rm -rf $(migration)/classes
	$(JDK22)/bin/javac -Xlint:all,-classfile -Werror -cp '$(migration_path)' -d $(migration)/classes \
	  $$(scripts/doc-examples java java $(migration) docs/migrating.md) tests/migration/*.java
	$(jvm_java22) -XX:MaxJavaStackTraceDepth=12 -cp '$(migration_path):$(migration)/classes' $(jvm_launcher) --scan-classpath $(migration)/classes \
	  --config junit.jupiter.execution.timeout.thread.mode.default=separate_thread

.PHONY: test-recipes
test: test-recipes

# The JavaScript recipes import a stand-in from their own folder, so the tests join them there.
test-recipes: build-node build-python
	rm -rf target/recipes
	scripts/doc-examples js mjs target/recipes docs/recipes.md >/dev/null
	scripts/doc-examples python py target/recipes docs/recipes.md >/dev/null
	cp tests/recipes/*.mjs target/recipes/recipes
	node --test --test-reporter=dot --test-timeout=120000 target/recipes/recipes/*.test.mjs
	$(PYTHON) -m pytest --quiet -o pythonpath=target/recipes/recipes tests/recipes
