/* A healthy call allocates nothing. Built without sanitizers, since it replaces glibc's allocator functions. */
#include "check.h"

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
}

static void allocates_nothing(breaker_options_t *options) {
    size_t before = allocations;
    breaker_t *breaker = breaker_of(options, NULL);
    CHECK(allocations > before); /* so the library's allocations do come through here */
    call_each_way(breaker);
    before = allocations;
    for (int i = 0; i < 10000; i++) {
        call_each_way(breaker);
    }
    CHECK(allocations == before);
    breaker_free(breaker);
}

int main(void) {
    allocates_nothing(NULL);
    allocates_nothing(OPTIONS("window_calls", "100"));
    allocates_nothing(OPTIONS("max_concurrent", "4", "max_queue", "4", "timeout", "1min", "retries", "2"));
    puts("a healthy call allocates nothing");
}
