/* The same traffic gives the same results with the fast lane, and with a listener that shuts it. */
#include "check.h"

enum { SEEDS = 200, STEPS = 60, PERMITS = 3 };

typedef struct {
    uint64_t random;
    breaker_clock_t *clock;
    breaker_t *breaker;
    int depth;
    size_t length;
    char log[1 << 18];
} run_t;

#define LOG(run, ...) \
    ((run)->length += (size_t)snprintf((run)->log + (run)->length, 4096, __VA_ARGS__), CHECK((run)->length + 4096 < sizeof (run)->log))

static unsigned below(run_t *run, unsigned bound) { return (unsigned)(next_random(&run->random) >> 32) % bound; }

static void pass_time(run_t *run) {
    static const double lengths[] = {0, 0, 0.4, 1, 7, 20, 49, 50, 400};
    OK(breaker_clock_advance(run->clock, lengths[below(run, COUNT(lengths))]));
}

static void note_event(void *context, const breaker_event_t *event) {
    run_t *run = context;
    LOG(run, "%s of %s %u %g %d %d\n", breaker_event_name(event->kind), event->breaker, event->flags, event->duration_ms,
        event->command != NULL, event->bulkhead != NULL);
}

static void ignore_event(void *context, const breaker_event_t *event) { (void)context, (void)event; }

static void call(run_t *run);

static breaker_outcome_t target(void *context, breaker_attempt_t *attempt) {
    run_t *run = context;
    LOG(run, "attempt %d has %g\n", (int)attempt->number, attempt->remaining_ms);
    pass_time(run);
    if (run->depth < 2 && below(run, 5) == 0) {
        call(run);
    }
    static const breaker_outcome_t troubles[] = {BREAKER_OUTCOME_FAILURE, BREAKER_OUTCOME_FAILURE, BREAKER_OUTCOME_CANCELLED};
    unsigned roll = below(run, 12);
    return roll < COUNT(troubles) ? troubles[roll] : BREAKER_OUTCOME_SUCCESS;
}

static void call(run_t *run) {
    breaker_result_t result = {0};
    double began = time_of(run->clock);
    bool wanted = below(run, 2), falls_back = below(run, 3) == 0;
    run->depth++;
    breaker_status_t status = breaker_execute(run->breaker, target, falls_back ? fall_back : NULL, run, wanted ? &result : NULL);
    run->depth--;
    LOG(run, "%s %s\n", breaker_status_name(status), status == BREAKER_OK ? "" : breaker_error_message());
    /* Only a success with no limit may go untimed. */
    bool untimed = result.elapsed_ms == BREAKER_NONE && result.status == BREAKER_OK && result.timeout_ms == BREAKER_NONE;
    LOG(run, "%d %d %u %u %g %g %.1f\n", result.status, result.reason, result.attempts, result.flags, result.retry_after_ms,
        result.timeout_ms, untimed ? time_of(run->clock) - began : result.elapsed_ms);
}

static void use_permit(run_t *run, breaker_permit_t *permit) {
    if (permit->opaque[3] == 0) {
        breaker_result_t result;
        breaker_status_t status = breaker_permit_start(run->breaker, permit, &result);
        LOG(run, "permit %d %u %g %s\n", result.reason, result.flags, result.retry_after_ms, status == BREAKER_OK ? "" : breaker_error_message());
    } else {
        OK(below(run, 4) ? breaker_permit_success(run->breaker, permit) : breaker_permit_failure(run->breaker, permit, BREAKER_NONE));
    }
}

static void play(run_t *run, uint64_t seed, bool shut) {
    static const char *const choices[][2] = {{"timeout", "50ms"}, {"deadline", "70ms"},  {"slow_call", "20ms"},        {"max_concurrent", "3"},
                                             {"retries", "1"},    {"histogram", "true"}, {"consecutive_failures", "2"}};
    run->random = seed * 0x9e3779b97f4a7c15;
    run->length = 0;
    run->clock = manual_clock();
    breaker_options_t *options = OPTIONS("seed", "1", "open_for", "500ms");
    for (size_t i = 0; i < COUNT(choices); i++) {
        if (below(run, 2)) {
            OK(breaker_options_set(options, choices[i][0], choices[i][1]));
        }
    }
    breaker_registry_t *registry;
    OK(breaker_registry_create(NULL, BREAKER_FORMAT_JSON, run->clock, &registry));
    OK(breaker_registry_get(registry, "test", options, &run->breaker));
    breaker_options_free(options);
    breaker_event_kind_t kinds = BREAKER_EVENT_OPENED | BREAKER_EVENT_CLOSED;
    kinds |= below(run, 2) ? BREAKER_EVENT_SUCCESS : 0;
    kinds |= below(run, 2) ? BREAKER_EVENT_FAILURE : 0;
    OK(breaker_events_subscribe(run->breaker, kinds, note_event, NULL, run, NULL));
    if (shut) {
        OK(breaker_events_subscribe(run->breaker, BREAKER_EVENT_STARTED | BREAKER_EVENT_REJECTED, ignore_event, NULL, NULL, NULL));
    }

    breaker_permit_t permits[PERMITS] = {0};
    for (int step = 0; step < STEPS; step++) {
        below(run, 3) ? call(run) : use_permit(run, &permits[below(run, PERMITS)]);
        pass_time(run);
    }
    char *metrics;
    OK(breaker_registry_prometheus(registry, &metrics));
    for (char *line = strtok(metrics, "\n"); line; line = strtok(NULL, "\n")) {
        LOG(run, "%s\n", line);
    }
    breaker_snapshot_t last = snapshot_of(run->breaker);
    LOG(run, "window %d %d %d\n", (int)last.window_calls, (int)last.window_failures, (int)last.window_slow);
    breaker_text_free(metrics);
    breaker_free(run->breaker);
    breaker_registry_free(registry);
    breaker_clock_free(run->clock);
}

int main(void) {
    static run_t open, shut;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        play(&open, seed, false);
        play(&shut, seed, true);
        for (size_t at = 0; at <= open.length; at++) {
            if (open.log[at] != shut.log[at]) {
                size_t from = at < 200 ? 0 : at - 200;
                fprintf(stderr, "seed %d, on the lane:\n%.300s\n\noff it:\n%.300s\n", (int)seed, open.log + from, shut.log + from);
                return 1;
            }
        }
    }
    uint64_t address;
    REFUSES(breaker_lane_locate(NULL, 0, &address), BREAKER_ERROR_ARGUMENT, "another version");
    /* A reading is never ahead, and is on the right side of a time that has passed. */
    uint64_t passed = breaker_lane_time(0);
    CHECK(breaker_lane_time(passed) >= passed);
    uint64_t cheap = breaker_lane_time(UINT64_MAX);
    CHECK(cheap <= breaker_lane_time(0));
    puts("the lane changes no result");
}
