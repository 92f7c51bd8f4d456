/* A program built against the last release's header runs on today's library, and nothing is written past its structs. */
#include "../../tests/api/released/c.txt"

#include "check.h"

enum { UNTOUCHED = 0xA5 };

#define FENCED(type) struct { type inside; unsigned char fence[256]; }
#define RAISE_FENCE(fenced) memset(&(fenced), UNTOUCHED, sizeof(fenced))

static bool stands(const unsigned char fence[256]) {
    for (size_t i = 0; i < 256; i++) {
        if (fence[i] != UNTOUCHED) {
            return false;
        }
    }
    return true;
}

static void a_snapshot_ends_where_its_struct_does(void) {
    breaker_t *breaker = breaker_of(OPTIONS("consecutive_failures", "1"), NULL);
    OK(breaker_execute(breaker, fail, fall_back, NULL, NULL));
    FENCED(breaker_snapshot_t) read;
    RAISE_FENCE(read);
    read.inside.size = sizeof read.inside;
    for (int again = 0; again < 2; again++) {
        OK(breaker_snapshot_read(breaker, &read.inside));
        CHECK(read.inside.size == sizeof read.inside && stands(read.fence));
        CHECK(read.inside.state == BREAKER_STATE_OPEN && read.inside.failures == 1 && read.inside.fallbacks == 1);
    }
    breaker_free(breaker);
}

static void keep_event(void *kept, const breaker_event_t *event) {
    CHECK(event->size >= sizeof *event);
    *(breaker_event_t *)kept = *event;
    CHECK(event->kind != BREAKER_EVENT_OPENED || strcmp(event->rule, "consecutive_failures") == 0);
}

static void events_keep_their_fields_in_place(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(OPTIONS("consecutive_failures", "2", "open_for", "3s", "inject_delay", "40ms"), clock);
    FENCED(breaker_event_t) opened, failure;
    RAISE_FENCE(opened), RAISE_FENCE(failure);
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_OPENED, keep_event, NULL, &opened.inside, NULL));
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_FAILURE, keep_event, NULL, &failure.inside, NULL));
    for (int i = 0; i < 2; i++) {
        GIVES(breaker_execute(breaker, fail, NULL, NULL, NULL), BREAKER_FAILED);
    }
    CHECK(failure.inside.kind == BREAKER_EVENT_FAILURE && failure.inside.duration_ms == 40 && stands(failure.fence));
    CHECK(opened.inside.retry_after_ms == 3000 && opened.inside.previous == BREAKER_STATE_CLOSED && stands(opened.fence));
    CHECK(opened.inside.window_calls == 2 && opened.inside.window_slow == 0 && opened.inside.consecutive_failures == 2);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void keep_bulkhead(void *kept, const breaker_bulkhead_t *bulkhead) { *(breaker_bulkhead_t *)kept = *bulkhead; }

static void a_bulkhead_keeps_its_fields_in_place(void) {
    breaker_registry_t *registry;
    breaker_bulkhead_t read = {0};
    OK(breaker_registry_create("bulkheads.db = {max_concurrent = 3, max_wait = '2s'}", BREAKER_FORMAT_TOML, NULL, &registry));
    OK(breaker_registry_visit_bulkheads(registry, keep_bulkhead, &read));
    CHECK(read.size >= sizeof read && read.max_concurrent == 3 && read.max_wait_ms == 2000);
    breaker_registry_free(registry);
}

/* Its configuration may be newer than the program. */
static void a_driver_needs_no_code_for_injected_trouble(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(OPTIONS("inject_failure_rate", "100%", "inject_delay", "50ms", "retries", "1", "hedge_after", "1ms"), clock);
    breaker_call_t *call;
    FENCED(breaker_step_t) step;
    RAISE_FENCE(step);
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step.inside));
    while (step.inside.action == BREAKER_ACTION_DELAY) {
        OK(breaker_clock_advance(clock, step.inside.time_ms));
        OK(breaker_call_resume(call, &step.inside));
    }
    CHECK(step.inside.action == BREAKER_ACTION_DONE && stands(step.fence));
    CHECK(step.inside.result.status == BREAKER_FAILED && step.inside.result.attempts == 2);
    breaker_call_free(call);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

int main(void) {
    a_snapshot_ends_where_its_struct_does();
    events_keep_their_fields_in_place();
    a_bulkhead_keeps_its_fields_in_place();
    a_driver_needs_no_code_for_injected_trouble();
    puts("a program built against the last release works");
}
