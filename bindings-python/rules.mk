python_out := target/python
python_bin := $(VENV)/bin
python_packages := .venv/python-packages-installed
python_wheel := $(python_out)/wheel/*.whl
maturin_build := $(python_bin)/maturin build --release --quiet $(addprefix --compatibility=,$(WHEEL_COMPATIBILITY))
# What maturin would tell PyO3, for a build or lint of the module by Cargo alone.
without_maturin := PYO3_PYTHON=python3 PYO3_BUILD_EXTENSION_MODULE=1

.PHONY: build-wheel build-python clippy-python lint-python test-python package-python bench-python soak-python
lint: lint-python
test: test-python
packages: package-python
bench: bench-python
soak: soak-python

$(python_packages): bindings-python/requirements.txt | $(venv)
	$(PYTHON) -m pip install --quiet --requirement $<
	touch $@

.venv/bin/maturin: bindings-python/requirements.txt | $(venv)
	$(PYTHON) -m pip install --quiet --constraint $< maturin
	touch $@

build-wheel: .venv/bin/maturin
	rm -rf $(python_out)/wheel
	$(maturin_build) --interpreter $(PYTHON) --out $(python_out)/wheel

# Everything below runs against the installed wheel, as users do.
build-python: $(python_packages) build-wheel
	$(PYTHON) -m pip install --quiet --force-reinstall --no-index $(python_wheel)

clippy-python: | need-clippy
	$(without_maturin) cargo clippy --quiet --package libbreaker-python -- --deny warnings

lint-python: build-python clippy-python
	$(python_bin)/ruff check --quiet
	$(python_bin)/ruff format --quiet --diff
	$(python_bin)/mypy
	$(python_bin)/stubtest --mypy-config-file pyproject.toml --concise libbreaker._native
	$(PYTHON) bindings-python/list_api.py | diff -u bindings-python/api.txt -

test-python: build-python | need-promtool need-redis-server
	$(PYTHON) -m pytest --quiet
	tests/install/python/run $(PYTHON) $(python_wheel)

package-python: build-wheel
	mkdir -p $(PACKAGES) && rm -f $(PACKAGES)/*.whl
	cp $(python_wheel) $(PACKAGES)
	$(python_bin)/maturin sdist --out $(PACKAGES)

bench-python: build-python
	mkdir -p target/bench
	$(PYTHON) bench/python/bench.py target/bench/python.json

# $(call python_suite,NAME,INTERPRETER,PACKAGES,PYTEST-ARGUMENTS)
define python_suite
	$2 -m venv --clear $(python_out)/$1
	$(python_out)/$1/bin/pip install --quiet --constraint bindings-python/requirements.txt $3 \
	  pytest httpx httpx2 openai requests aiohttp opentelemetry-sdk prometheus-client structlog cloudpickle \
	  gunicorn fastapi uvicorn sqlalchemy celery
	$(python_out)/$1/bin/python -m pytest --quiet $4

endef

# One wheel serves them all, but each lays out its objects in its own way.
later_pythons := 3.12 3.13 3.14 3.15
# The free-threaded build has no stable ABI, so it gets a wheel of its own. grpcio has none for it.
soak-python: build-python | need-promtool need-redis-server $(later_pythons:%=need-python%) need-python3.14t
	$(PYTHON) bindings-python/tests/soak.py 10000000
	HTTPX=httpx2 $(PYTHON) -m pytest --quiet bindings-python/tests/test_http.py bindings-python/tests/test_http_*.py
	$(foreach v,$(later_pythons),$(call python_suite,$v,$(found)/python$v,$(python_wheel) grpcio opentelemetry-instrumentation-grpc))
	rm -rf $(python_out)/free-wheel $(python_out)/sdist
	$(maturin_build) --interpreter $(found)/python3.14t --out $(python_out)/free-wheel
	$(call python_suite,free-threaded,$(found)/python3.14t,$(python_out)/free-wheel/*.whl,--ignore-glob '*/test_grpc.py')
	$(python_out)/free-threaded/bin/python bindings-python/tests/soak.py 1000000
	$(python_bin)/maturin sdist --out $(python_out)/sdist
	tests/install/python/run $(PYTHON) $(python_out)/sdist/*.tar.gz
