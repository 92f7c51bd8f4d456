# The hosts' bench- goals write target/bench/*.json, and this recipe runs after them.
bench: bench-protection
	python3 bench/report.py speed target/bench docs/performance.md

.PHONY: bench-protection bench-circuit bench-overload bench-loopback bench-hedging lint-protection
bench-protection: bench-circuit bench-overload bench-loopback bench-hedging
lint: lint-protection

protection := target/protection
traces := $(protection)/traces
pybreaker := .venv/pybreaker-installed
protection_jars := $(protection)/jars/fetched
protection_javac := $(JDK22)/bin/javac -Xlint:all,-classfile -Werror -d $(protection)
protection_java := $(JDK22)/bin/java --enable-native-access=ALL-UNNAMED -Dslf4j.internal.verbosity=ERROR
peers_path := $(protection):$(protection)/jars/*
# Each part leaves its results in a file with the part's name, and then rewrites its own tables.
part = $(@:bench-%=%)
part_results = $(protection)/$(part).json
report_part = python3 bench/report.py $(part) $(part_results) docs/protection.md

bench-circuit: build-python $(pybreaker) $(addprefix $(traces)/replayed-in-,java node python)
	$(PYTHON) bench/protection/replay.py $(traces) adaptive defaults
	python3 bench/protection/score.py $(traces) > $(part_results)
	$(report_part)

bench-overload: build-jvm $(protection_jars)
	$(protection_javac) -cp '$(JVM_JAR):$(peers_path)' bench/protection/Overload.java
	$(protection_java) -cp '$(JVM_JAR):$(peers_path)' Overload > $(part_results)
	$(report_part)

bench-loopback bench-hedging: build-node | need-node24
	mkdir -p $(protection)
	$(NODE24) bench/protection/$(part).mjs > $(part_results)
	$(report_part)

# Ruff and Biome already read these files, in lint-python and lint-node.
lint-protection: build-jvm build-python $(protection_jars) $(pybreaker)
	$(protection_javac) -cp '$(JVM_JAR):$(peers_path)' bench/protection/*.java
	$(VENV)/bin/mypy bench/report.py bench/protection/*.py

$(traces)/written: bench/protection/traffic.py
	rm -rf $(@D) && mkdir -p $(@D)
	python3 $< $(@D)
	touch $@

# Simulated time gives the same result on every run, so a peer is replayed only when the traffic or its replayer changes.
$(traces)/replayed-in-java: bench/protection/Replay.java $(traces)/written $(protection_jars) | need-jdk22
	$(protection_javac) -cp '$(peers_path)' $<
	$(protection_java) -cp '$(peers_path)' Replay $(@D)
	touch $@

$(traces)/replayed-in-node: bench/protection/replay.mjs bench/protection/package.json $(traces)/written | need-node24
	cd bench/protection && npm install --silent --no-package-lock
	$(NODE24) $< $(@D)
	touch $@

$(traces)/replayed-in-python: bench/protection/replay.py $(traces)/written $(pybreaker) | build-python
	$(PYTHON) $< $(@D) pybreaker
	touch $@

$(pybreaker): bench/protection/requirements.txt | $(venv)
	$(PYTHON) -m pip install --quiet --requirement $<
	touch $@

$(protection_jars): bench/protection/jars.txt | need-jdk need-mvn
	rm -rf $(@D)
	for jar in $$(cat $<); do $(jvm_plain_mvn) org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy -Dartifact=$$jar -DoutputDirectory=$(@D); done
	touch $@
