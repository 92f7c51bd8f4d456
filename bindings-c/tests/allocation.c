/* A healthy call or a permit, even a rejected one, allocates nothing.
 * Built without sanitizers, since it replaces glibc's allocator functions.
 */
#include "binding.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static volatile size_t allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }

void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }

void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }

int posix_memalign(void **out, size_t alignment, size_t size) {
    allocations++;
    *out = __libc_memalign(alignment, size);
    return *out == NULL;
}

static void call_each_way(const breaker_t *breaker) {
    breaker_permit_t permit;
    OK(breaker_permit_start(breaker, &permit, NULL));
    OK(breaker_permit_success(breaker, &permit));
    OK(breaker_execute(breaker, succeed, fall_back, NULL, NULL));
    OK(breaker_command_execute(breaker, "read", 60000, succeed, NULL, NULL, NULL));
    OK(breaker_execute_with_retries(breaker, NULL, BREAKER_NONE, 3, succeed, NULL, NULL, NULL));
}

static void be_rejected(const breaker_t *breaker) {
    breaker_permit_t permit;
    GIVES(breaker_permit_start(breaker, &permit, NULL), BREAKER_REJECTED);
    GIVES(breaker_execute(breaker, succeed, NULL, NULL, NULL), BREAKER_REJECTED);
}

static void be_rejected_as_full(const breaker_t *breaker) {
    breaker_permit_t held;
    OK(breaker_permit_start(breaker, &held, NULL));
    be_rejected(breaker);
    OK(breaker_permit_success(breaker, &held));
}

static worker_t worker;

static void use_a_task(const breaker_t *breaker) {
    worker.breaker = breaker;
    OK(drive(&worker, PLAIN(CALL)));
    OK(drive(&worker, REPORT(BREAKER_OUTCOME_SUCCESS)));
    OK(drive(&worker, PLAIN(START)));
    OK(drive(&worker, INPUT(SETTLE, .outcome = BREAKER_OUTCOME_SUCCESS)));
}

static void allocates_nothing(void (*use)(const breaker_t *), breaker_options_t *options) {
    size_t before = allocations;
    breaker_t *breaker = breaker_of(options, NULL);
    CHECK(allocations > before); /* so the library's allocations do come through here */
    use(breaker);
    before = allocations;
    for (int i = 0; i < 10000; i++) {
        use(breaker);
    }
    CHECK(allocations == before);
    breaker_free(breaker);
}

int main(void) {
    allocates_nothing(call_each_way, NULL);
    allocates_nothing(call_each_way, OPTIONS("window_calls", "100"));
    allocates_nothing(call_each_way, OPTIONS("max_concurrent", "4", "max_queue", "4", "timeout", "1min", "retries", "2"));
    allocates_nothing(be_rejected, OPTIONS("mode", "force_open"));
    allocates_nothing(be_rejected_as_full, OPTIONS("max_concurrent", "1"));
    worker_init(&worker, 1, NULL, NULL, NULL);
    allocates_nothing(use_a_task, with_binding(OPTIONS(NULL), (breaker_binding_t){0}));
    allocates_nothing(use_a_task, with_binding(OPTIONS("max_concurrent", "4", "timeout", "1min"), (breaker_binding_t){0}));
    puts("a healthy call allocates nothing");
}
