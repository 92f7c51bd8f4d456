# A rule that uses a tool lists need-NAME as an order-only prerequisite. scripts/tools then finds or installs it,
# and links to it from $(found)/NAME. The names are in scripts/toolbox/catalogue.py.
# Give TOOLS as a full path to share one folder among checkouts.
tools := $(or $(TOOLS),$(CURDIR)/.tools)
found := $(tools)/found

need-%:
	@scripts/tools $*

# `java` must be of the right version. Any other program on the PATH comes before ours.
ifeq ($(findstring $(found),$(PATH)),)
export PATH := $(found)/jdk/bin:$(PATH):$(found)
endif

JDK22 := $(found)/jdk22
NODE24 := $(found)/node24
export REDIS_SERVER := $(found)/redis-server
export PROMTOOL := $(found)/promtool
# A browser finds its own files by the path that started it, so these two go by where the link leads.
browsers = CHROMIUM="$$(readlink $(found)/chromium)" FIREFOX="$$(readlink $(found)/firefox)"

# $(call cargo_of,TOOL) is the Cargo of the toolchain that was found for that tool.
cargo_of = PATH="$(found)/$1/bin:$$PATH" cargo
# `cargo clippy` would prefer rustup's Clippy to that toolchain's.
clippy_of = $(call cargo_of,$1)-clippy clippy

VENV := $(CURDIR)/.venv
PYTHON := $(VENV)/bin/python
venv := .venv/bin/python
$(venv): | need-python3 need-venv
	python3 -m venv .venv
