PREFIX ?= /usr/local
C_LIB := target/release/libbreaker.$(SHARED_SUFFIX)
C_OUT := target/c
C_PACKAGE := libbreaker-c-$(VERSION)-$(PLATFORM)
C_STAGE := $(abspath $(C_OUT)/$(C_PACKAGE))
C_WARNINGS := -Wall -Wextra -pedantic -Werror
C_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

CBINDGEN := $(found)/cbindgen
jansson := PKG_CONFIG_PATH=$(found)/jansson pkg-config jansson
with_jansson = $$($(jansson) --cflags --libs) -Xlinker -rpath -Xlinker $$($(jansson) --variable=libdir)
with_curl = $$(curl-config --cflags --libs) -Xlinker -rpath -Xlinker $$(curl-config --prefix)/lib

.PHONY: build-c header-c install package-c lint-c test-c bench-c soak-c fuzz-c
lint: lint-c
test: test-c
packages: package-c
bench: bench-c
soak: soak-c

build-c:
	cargo build --release --package libbreaker-c

header-c: | need-cbindgen
	$(CBINDGEN) --quiet --output bindings-c/breaker.h bindings-c

# It does not build what is there already, since under sudo there is often no Cargo.
install: $(if $(wildcard $(C_LIB)),,build-c)
	bindings-c/install $(SYSTEM) target/release "$(DESTDIR)$(PREFIX)"

package-c: build-c
	rm -rf $(C_STAGE)
	bindings-c/install $(SYSTEM) target/release $(C_STAGE)
	scripts/archive $(C_STAGE) docs/c.md $(PACKAGES)

exported_names = $(if $(filter darwin,$(SYSTEM)),nm -gU $1 | sed 's/.* _//',nm -D --defined-only $1 | sed 's/.* //')

# The header is the listing of this API: the sources and the library's exports must both agree with it.
lint-c: build-c | need-cbindgen need-clippy need-c++
	cargo clippy --release --package libbreaker-c --all-targets -- -D warnings
	$(CBINDGEN) --quiet bindings-c | diff -u bindings-c/breaker.h - || { echo 'Run make header-c.' >&2; exit 1; }
	$(CC) -std=c99 $(C_WARNINGS) -fsyntax-only -x c bindings-c/breaker.h
	$(CXX) -std=c++17 $(C_WARNINGS) -fsyntax-only -x c++ bindings-c/breaker.h
	diff <($(CC) -E -P bindings-c/breaker.h | grep -oE '(^|[ *])breaker_[a-z0-9_]+[(]' | tr -d ' *(' | sort -u) \
	     <($(call exported_names,$(C_LIB)) | sort)

# $(call c_program,SOURCE,FLAGS) builds $(C_OUT)/NAME against the packaged library.
c_program = $(CC) -std=c11 -g -O1 -pthread $(C_WARNINGS) -I$(C_STAGE)/include $1 $2 \
	-L$(C_STAGE)/lib -Wl,-rpath,$(C_STAGE)/lib -lbreaker -o $(C_OUT)/$(basename $(notdir $1))

test-c: package-c | need-pkg-config need-jansson need-curl-config need-cmake need-c++
	$(call c_program,bindings-c/tests/scenarios.c,$(C_SANITIZERS) $(with_jansson))
	$(C_OUT)/scenarios tests/scenarios/*.json
	for step in '"state": "open"' '"rejected": "open"' '"snapshot": {"failures": 1}' '"events": ["opened"]' '"dance": 1' \
	  '"log": ["opened"]' '"nested": [5], "remaining": 6' '"state": "closed", "dance": 1' '"at": 0}], "dance": [{'; do \
	  { ! $(C_OUT)/scenarios <(echo "[{\"name\": \"x\", \"options\": {}, \"steps\": [{$$step}]}]") 2>&1; } | grep -F 'x: wrong' >/dev/null; \
	done
	for name in api tasks lane policies adaptive rules released misuse threads fuzz; do \
	  $(call c_program,bindings-c/tests/$$name.c,$(C_SANITIZERS)); $(C_OUT)/$$name; \
	done
	$(call c_program,bindings-c/tests/store.c,$(C_SANITIZERS))
	folder=$$(mktemp -d); trap 'rm -rf $$folder' EXIT; $(C_OUT)/store $$folder
ifeq ($(SYSTEM),linux)
	$(call c_program,bindings-c/tests/allocation.c)
	$(C_OUT)/allocation
endif
	$(call c_program,bindings-c/tests/fork.c)
	$(C_OUT)/fork
	$(call c_program,examples/c/curl.c,$(with_curl))
	node bindings-c/tests/with-server.mjs $(C_OUT)/curl | diff -u bindings-c/tests/curl.expected -
	tests/install/c-archive $(PACKAGES)/$(C_PACKAGE).tar.gz

bench-c: package-c
	$(call c_program,bench/c/bench.c,-O2)
	mkdir -p target/bench && $(C_OUT)/bench >target/bench/c.json

# Without ASan, whose allocator would hide growth from the check on memory.
soak-c: package-c
	$(call c_program,bindings-c/tests/threads.c)
	$(C_OUT)/threads 10000000
	$(call c_program,bindings-c/tests/soak.c)
	$(C_OUT)/soak tests/soak-mix.txt
	$(call c_program,bindings-c/tests/fuzz.c,$(C_SANITIZERS))
	$(C_OUT)/fuzz 50000

# The same fuzzer guided by coverage, on a build that also checks for overflow. Needs clang with libFuzzer.
FUZZ_SECONDS ?= 60
c_triple = $(shell rustc --print host-tuple)
c_coverage := $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table)
fuzz-c:
	RUSTFLAGS='-Cpasses=sancov-module $(c_coverage)' cargo rustc --package libbreaker-c --crate-type staticlib --target $(c_triple)
	mkdir -p $(C_OUT)/corpus
	clang -g -O1 -DLIBFUZZER -fsanitize=fuzzer $(C_SANITIZERS) -Ibindings-c bindings-c/tests/fuzz.c \
	  target/$(c_triple)/debug/libbreaker.a -o $(C_OUT)/libfuzzer
	cd $(C_OUT) && ./libfuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=2048 -len_control=0 -print_funcs=0 corpus
