# Programs beyond the README's prerequisites. Each variable is a path and a target:
# a rule lists it as an order-only prerequisite, so it is installed when a goal first needs it.
# Give TOOLS as a full path to share one folder among checkouts.
TOOLS ?= .tools
tools := $(abspath $(TOOLS))

# $(call conda,FOLDER,PACKAGES)
conda = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix $(tools)/$1 $2

VENV := $(CURDIR)/.venv
PYTHON := $(VENV)/bin/python
$(PYTHON):
	python3 -m venv $(VENV)

# The standard library for wasm must match its compiler exactly, so the two come as a pair.
WASM_RUST := $(tools)/wasm/bin/cargo
WASM_CARGO := RUSTC=$(tools)/wasm/bin/rustc $(WASM_RUST)
$(WASM_RUST):
	$(call conda,wasm,rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0)

REDIS_SERVER := $(tools)/redis/bin/redis-server
$(REDIS_SERVER):
	$(call conda,redis,redis-server)

OLDEST_REDIS_SERVER := $(tools)/redis6/bin/redis-server
$(OLDEST_REDIS_SERVER):
	$(call conda,redis6,redis-server=6.2.6)

# conda-forge's Prometheus lacks promtool. With lists of its own, apt can fetch Debian's without being root.
PROMTOOL := $(or $(shell command -v promtool),$(tools)/promtool/promtool)
private_apt := apt-get -qq -o Dir::State::Lists=$(tools)/promtool/apt -o Dir::Cache=$(tools)/promtool/apt
$(PROMTOOL):
	@command -v apt-get >/dev/null || { echo 'Install promtool, which comes with Prometheus, on the PATH.' >&2; exit 1; }
	mkdir -p $(@D)/apt/partial
	$(private_apt) update
	cd $(@D)/apt && { $(private_apt) download promtool 2>/dev/null || $(private_apt) download prometheus; }
	dpkg --extract $(@D)/apt/*.deb $(@D)/apt
	mv $(@D)/apt/usr/bin/promtool $@ && rm -r $(@D)/apt

NODE24 := $(tools)/node24/bin/node
$(NODE24):
	$(call conda,node24,nodejs=24)

ACTIONLINT := $(tools)/lint/bin/actionlint
SHELLCHECK := $(tools)/lint/bin/shellcheck
$(ACTIONLINT) $(SHELLCHECK):
	$(call conda,lint,actionlint shellcheck)

PYTHON_NEWEST := $(tools)/python3.15/bin/python
$(PYTHON_NEWEST):
	$(call conda,python3.15,'python=3.15.*=*_cp315' pip)

PYTHON_FREE_THREADED := $(tools)/python-free-threaded/bin/python
$(PYTHON_FREE_THREADED):
	$(call conda,python-free-threaded,python-freethreading=3.14 pip)

CURL_CONFIG := $(tools)/curl/bin/curl-config
$(CURL_CONFIG):
	$(call conda,curl,libcurl)

CMAKE := $(or $(shell command -v cmake),$(tools)/cmake/bin/cmake)
$(CMAKE):
	$(call conda,cmake,cmake)

CBINDGEN := $(tools)/cbindgen/bin/cbindgen
$(CBINDGEN):
	cargo install --quiet --debug --root $(tools)/cbindgen --version 0.29.4 cbindgen

# The home of a JDK 22 or later: one that the machine has, or else conda-forge's.
JDK22 := $(tools)/jdk22
$(JDK22):
	mkdir -p $(tools)
	release=$$(grep -lsE '^JAVA_VERSION="(2[2-9]|[3-9][0-9])' "$${JAVA_HOME:-}/release" /usr/lib/jvm/*/release | head -1 || true); \
	if [ -x "$${release%/release}/bin/javac" ] && [ -n "$$release" ]; then ln -sfn "$${release%/release}" $@; \
	else $(call conda,openjdk,'openjdk>=22') && ln -sfn openjdk/lib/jvm $@; fi

# Set CHROMIUM to use a browser that is not on the PATH.
export CHROMIUM := $(or $(CHROMIUM),$(shell command -v chromium chromium-browser google-chrome | head -1),/usr/bin/chromium)
$(CHROMIUM):
	@[ $@ = /usr/bin/chromium ] && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null || \
	  { echo 'No browser at $@. Install Chromium, or set CHROMIUM to the full path of one.' >&2; exit 1; }
	apt-get update -qq
	DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium >/dev/null

# The C compiler behind scripts/portable-cc. It must be there before Cargo first runs, whatever the goal,
# and make brings an included file (here an empty one) up to date before anything else.
ifeq ($(shell uname),Linux)
ifneq ($(filter-out help clean,$(MAKECMDGOALS)),)
conda_platform := linux-$(patsubst x86_64,64,$(shell uname -m))
include $(tools)/cc/installed
$(tools)/cc/installed:
	$(call conda,cc,gcc_impl_$(conda_platform)=14 sysroot_$(conda_platform)=2.28)
	@# As installed, it would write its own folder into the search path of every library that it links.
	sed -i 's/%{!static:-rpath [^}]*}//' $(tools)/cc/lib/gcc/*/*/specs
	touch $@
endif
endif
