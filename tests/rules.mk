# The fleet, which takes several hosts and a real Redis.
.PHONY: demo-fleet test-fleet bench-fleet
test: test-fleet
bench: bench-fleet

fleet_classes := target/fleet
fleet_python = REDIS_SERVER=$(REDIS_SERVER) PYTHONPATH=examples/fleet $(PYTHON)

FAKETIME := $(tools)/faketime/lib/faketime/libfaketime.so.1
$(FAKETIME):
	$(call conda,faketime,libfaketime)

$(VENV)/bin/gunicorn: | $(PYTHON)
	$(PYTHON) -m pip install --quiet gunicorn

demo-fleet: build-node build-python | $(REDIS_SERVER)
	@$(fleet_python) examples/fleet/demo.py

test-fleet: demo-fleet build-jvm | $(FAKETIME) $(VENV)/bin/gunicorn
	javac -Xlint:all -Werror -cp $(JVM_JAR) -d $(fleet_classes) examples/fleet/Member.java
	CLASSPATH=$(JVM_JAR):$(fleet_classes) FAKETIME_LIBRARY=$(FAKETIME) $(fleet_python) -m pytest --quiet tests/fleet

bench-fleet: build-node build-python | $(REDIS_SERVER)
	mkdir -p target/bench
	$(fleet_python) bench/fleet/bench.py target/bench/fleet.json
