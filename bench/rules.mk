# The hosts' bench- goals write target/bench/*.json, and this recipe runs after them.
bench: bench-protection
	python3 bench/report.py target/bench target/protection/score.json docs/performance.md

protection := target/protection
resilience4j := $(protection)/jars/resilience4j-circuitbreaker-2.4.0.jar

.PHONY: bench-protection
bench-protection: build-python $(protection)/peers-replayed
	$(PYTHON) -m pip install --quiet pybreaker==1.4.1
	$(PYTHON) bench/protection/replay.py $(protection)/traces
	python3 bench/protection/traffic.py score $(protection)/traces > $(protection)/score.json

# Simulated time gives the same result on every run, so these peers are replayed only after a change here.
$(protection)/peers-replayed: $(wildcard bench/protection/*.*) $(resilience4j) | $(NODE24)
	rm -rf $(protection)/traces && mkdir $(protection)/traces
	python3 bench/protection/traffic.py write $(protection)/traces
	cd bench/protection && npm install --silent --no-package-lock
	$(NODE24) bench/protection/replay.mjs $(protection)/traces
	javac -Xlint:all,-classfile -Werror -cp '$(protection)/jars/*' -d $(protection) bench/protection/Replay.java
	java -Dslf4j.internal.verbosity=ERROR -cp '$(protection):$(protection)/jars/*' Replay $(protection)/traces
	touch $@

$(resilience4j):
	for jar in io.github.resilience4j:resilience4j-{core,circuitbreaker}:2.4.0 org.slf4j:slf4j-api:2.0.17; do \
	  mvn --quiet --batch-mode dependency:copy -Dartifact=$$jar -DoutputDirectory=$(@D); done
