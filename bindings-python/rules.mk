python_out := target/python
python_bin := $(VENV)/bin
python_packages := $(VENV)/python-packages-installed
python_wheel := $(python_out)/wheel/*.whl
python_tools := PROMTOOL=$(PROMTOOL) REDIS_SERVER=$(REDIS_SERVER)
maturin_build := $(python_bin)/maturin build --release --quiet $(if $(filter Linux,$(shell uname)),--compatibility manylinux_2_28)

.PHONY: build-python clippy-python lint-python test-python dist-python bench-python soak-python
lint: lint-python
test: test-python
dist: dist-python
bench: bench-python
soak: soak-python

$(python_packages): bindings-python/requirements.txt | $(PYTHON)
	$(PYTHON) -m pip install --quiet --requirement $<
	touch $@

# Everything below runs against the installed wheel, as users do.
build-python: $(python_packages)
	rm -rf $(python_out)/wheel
	$(maturin_build) --interpreter $(PYTHON) --out $(python_out)/wheel
	$(PYTHON) -m pip install --quiet --force-reinstall --no-index $(python_wheel)

clippy-python: | $(PYTHON)
	PYO3_PYTHON=$(PYTHON) cargo clippy --quiet --package libbreaker-python -- --deny warnings

lint-python: build-python clippy-python
	$(python_bin)/ruff check --quiet
	$(python_bin)/ruff format --quiet --diff
	$(python_bin)/mypy
	$(python_bin)/stubtest --mypy-config-file pyproject.toml --concise libbreaker._native
	$(PYTHON) bindings-python/list_api.py | diff --unified bindings-python/api.txt -

test-python: build-python | $(PROMTOOL) $(REDIS_SERVER)
	$(python_tools) $(PYTHON) -m pytest --quiet
	tests/install/python/run $(PYTHON) $(python_wheel)

dist-python: build-python
	mkdir -p dist
	cp $(python_wheel) dist/
	$(python_bin)/maturin sdist --out dist

bench-python: build-python
	mkdir -p target/bench
	$(PYTHON) bench/python/bench.py target/bench/python.json

# $(call python_suite,NAME,INTERPRETER,PACKAGES,PYTEST-ARGUMENTS)
define python_suite
	$2 -m venv --clear $(python_out)/$1
	$(python_out)/$1/bin/pip install --quiet --constraint bindings-python/requirements.txt $3 \
	  pytest httpx httpx2 openai requests aiohttp opentelemetry-sdk prometheus-client structlog cloudpickle \
	  gunicorn fastapi uvicorn sqlalchemy celery
	$(python_tools) $(python_out)/$1/bin/python -m pytest --quiet $4
endef

# The free-threaded build has no stable ABI, so it gets a wheel of its own. grpcio has none for it.
soak-python: build-python | $(PROMTOOL) $(REDIS_SERVER) $(PYTHON_NEWEST) $(PYTHON_FREE_THREADED)
	$(PYTHON) bindings-python/tests/soak.py 10000000
	HTTPX=httpx2 $(PYTHON) -m pytest --quiet bindings-python/tests/test_http.py bindings-python/tests/test_http_*.py
	$(call python_suite,newest,$(PYTHON_NEWEST),$(python_wheel) grpcio opentelemetry-instrumentation-grpc)
	rm -rf $(python_out)/free-wheel $(python_out)/sdist
	$(maturin_build) --interpreter $(PYTHON_FREE_THREADED) --out $(python_out)/free-wheel
	$(call python_suite,free-threaded,$(PYTHON_FREE_THREADED),$(python_out)/free-wheel/*.whl,--ignore-glob '*/test_grpc.py')
	$(python_out)/free-threaded/bin/python bindings-python/tests/soak.py 1000000
	$(python_bin)/maturin sdist --out $(python_out)/sdist
	tests/install/python/run $(PYTHON) $(python_out)/sdist/*.tar.gz
