# The fleet, which takes several hosts, the command and a real Redis.
.PHONY: demo-fleet test-fleet soak-fleet bench-fleet
test: test-fleet
soak: soak-fleet
bench: bench-fleet

fleet_classes := target/fleet
compile_member = javac -Xlint:all -Werror -cp $(JVM_JAR) -d $(fleet_classes) examples/fleet/Member.java
member_classpath = CLASSPATH=$(JVM_JAR):$(fleet_classes)
fleet_python = REDIS_SERVER=$(REDIS_SERVER) PYTHONPATH=examples/fleet $(PYTHON)

FAKETIME := $(tools)/faketime/lib/faketime/libfaketime.so.1
$(FAKETIME):
	$(call conda,faketime,libfaketime)

demo-fleet: build-node build-python build-cli
	@PYTHONPATH=examples/fleet $(PYTHON) examples/fleet/demo.py $(BREAKER)

fleet_pytest = BREAKER=$(BREAKER) PROMTOOL=$(PROMTOOL) OLDEST_REDIS_SERVER=$(OLDEST_REDIS_SERVER) $(fleet_python) -m pytest --quiet

test-fleet: demo-fleet build-jvm package-c | $(REDIS_SERVER) $(OLDEST_REDIS_SERVER) $(PROMTOOL) $(FAKETIME)
	$(compile_member)
	$(call c_program,tests/fleet/member.c)
	$(member_classpath) FAKETIME_LIBRARY=$(FAKETIME) $(fleet_pytest) tests/fleet

# A member of the release that wrote format 1. It has a target folder of its own, since Cargo would take
# its crates for today's, which have the same names and versions.
old_commit := fb32991
old_tree := target/fleet/old
$(old_tree)/target/debug/member: tests/fleet/old_member.rs
	rustfmt --edition 2024 --check $<
	mkdir -p $(old_tree)/runtime/src/bin
	git archive $(old_commit) | tar --extract --directory $(old_tree)
	cp $< $(old_tree)/runtime/src/bin/member.rs
	cd $(old_tree) && cargo build --quiet --locked --target-dir target --package libbreaker --bin member

soak-fleet: build-node build-python build-cli $(old_tree)/target/debug/member | $(REDIS_SERVER)
	$(fleet_pytest) tests/fleet/soak_upgrade.py

bench-fleet: build-node build-python build-jvm build-cli | $(REDIS_SERVER)
	mkdir -p target/bench
	$(fleet_python) bench/fleet/bench.py target/bench/fleet.json
	$(compile_member)
	$(member_classpath) $(fleet_python) bench/fleet/steering.py target/bench/fleet-steering.json $(BREAKER)
