/* What the adaptive options find reaches C in its own units. The core's tests say whether it is right. */
#include "check.h"

enum { LARGEST_WAVE = 64 };

static breaker_clock_t *manual;

/* A dependency with four workers, each of which takes 10 ms over a call. One call in 20 fails. */
static void send_waves(const breaker_t *breaker, int waves, int calls) {
    for (int sent = 0; waves > 0; waves--) {
        breaker_permit_t permits[LARGEST_WAVE];
        int admitted = 0;
        while (admitted < calls && breaker_permit_start(breaker, &permits[admitted], NULL) == BREAKER_OK) {
            admitted++;
        }
        OK(breaker_clock_advance(manual, admitted < 4 ? 10 : admitted / 4 * 10));
        for (int i = 0; i < admitted; i++) {
            OK(++sent % 20 ? breaker_permit_success(breaker, &permits[i]) : breaker_permit_failure(breaker, &permits[i], BREAKER_NONE));
        }
    }
}

static void overload(const breaker_t *breaker) {
    for (int calls = 4; calls <= LARGEST_WAVE && snapshot_of(breaker).concurrency_limit < 0; calls += 4) {
        send_waves(breaker, 1, calls);
    }
}

static bool near(double value, double expected, double margin) { return value >= expected - margin && value <= expected + margin; }

static void keep_event(void *kept, const breaker_event_t *event) { *(breaker_event_t *)kept = *event; }

static void the_snapshot_and_the_opened_event_say_what_was_learned(void) {
    breaker_t *breaker = breaker_of(OPTIONS("preset", "adaptive"), manual);
    breaker_event_t opened = {0};
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_OPENED, keep_event, NULL, &opened, NULL));
    send_waves(breaker, 2000, 2);
    breaker_snapshot_t now = snapshot_of(breaker);
    CHECK(near(now.usual_failure_rate, 0.05, 0.04) && near(now.usual_duration_ms, 10, 3) && now.overdue_after_ms > now.usual_duration_ms);

    overload(breaker);
    for (int call = 0; call < 100 && !opened.kind; call++) {
        breaker_execute(breaker, fail, NULL, NULL, NULL);
    }
    now = snapshot_of(breaker);
    CHECK(now.rule == BREAKER_RULE_FAILURE_SCORE && now.concurrency_limit > 0 && opened.concurrency_limit == now.concurrency_limit);
    CHECK(near(opened.usual_failure_rate, now.usual_failure_rate, 0.01) && near(opened.usual_duration_ms, now.usual_duration_ms, 1));
    CHECK(near(opened.overdue_after_ms, now.overdue_after_ms, 1));
    breaker_free(breaker);
}

static void keep_bulkhead(void *kept, const breaker_bulkhead_t *bulkhead) { *(breaker_bulkhead_t *)kept = *bulkhead; }

static void a_shared_bulkhead_gives_its_limit(void) {
    breaker_registry_t *registry;
    breaker_t *breaker;
    breaker_bulkhead_t db;
    const char *config = "defaults.bulkhead = 'db'\nbulkheads.db = {max_concurrent = 100, adaptive_limit = true}";
    OK(breaker_registry_create(config, BREAKER_FORMAT_TOML, manual, &registry));
    OK(breaker_registry_get(registry, "a", NULL, &breaker));
    OK(breaker_registry_visit_bulkheads(registry, keep_bulkhead, &db));
    CHECK(db.adaptive_limit && db.concurrency_limit == -1);
    send_waves(breaker, 500, 2);
    overload(breaker);
    OK(breaker_registry_visit_bulkheads(registry, keep_bulkhead, &db));
    CHECK(db.concurrency_limit > 0 && db.concurrency_limit == snapshot_of(breaker).concurrency_limit);
    breaker_free(breaker);
    breaker_registry_free(registry);
}

int main(void) {
    manual = manual_clock();
    the_snapshot_and_the_opened_event_say_what_was_learned();
    a_shared_bulkhead_gives_its_limit();
    breaker_clock_free(manual);
    puts("what a breaker has learned can be read");
}
