/* Each mistake that a caller can make gives a status and a message, and loses nothing. */
#include "check.h"
#include <math.h>

#define NOT_NULL(call, name) REFUSES(call, BREAKER_ERROR_NULL, name " is NULL")
#define NOT_TEXT(call) REFUSES(call, BREAKER_ERROR_UTF8, "is not UTF-8")
#define BAD(call, part) REFUSES(call, BREAKER_ERROR_ARGUMENT, part)

static const char LATIN1[] = "caf\xE9";
static const double NONE = BREAKER_NONE;

/* Sound arguments, to stand beside each unsound one. The breaker has one slot. */
static breaker_t *breaker;
static breaker_options_t *options;
static breaker_clock_t *manual;
static breaker_registry_t *registry;
static breaker_log_guard_t *guard;

/* Where results go. */
static breaker_t *made;
static breaker_registry_t *made_registry;
static breaker_log_guard_t *made_guard;
static breaker_call_t *call;
static breaker_permit_t permit;
static breaker_step_t step;
static char *text;
static bool flag;

static void hear(void *context, const breaker_event_t *event) { (void)context, (void)event; }

static void count(void *counter) { ++*(int *)counter; }

static void null_breakers(void) {
    breaker_state_t state;
    NOT_NULL(breaker_configure(NULL, options), "breaker");
    NOT_NULL(breaker_reset(NULL), "breaker");
    NOT_NULL(breaker_trip(NULL, NONE), "breaker");
    NOT_NULL(breaker_execute(NULL, succeed, fall_back, NULL, NULL), "breaker");
    NOT_NULL(breaker_command_execute(NULL, NULL, NONE, succeed, NULL, NULL, NULL), "breaker");
    NOT_NULL(breaker_permit_start(NULL, &permit, NULL), "breaker");
    NOT_NULL(breaker_permit_success(NULL, &permit), "breaker");
    NOT_NULL(breaker_permit_failure(NULL, &permit, NONE), "breaker");
    NOT_NULL(breaker_permit_ignore(NULL, &permit), "breaker");
    NOT_NULL(breaker_fallback_record(NULL), "breaker");
    NOT_NULL(breaker_state_read(NULL, &state), "breaker");
    NOT_NULL(breaker_snapshot_read(NULL, &(breaker_snapshot_t){.size = sizeof(breaker_snapshot_t)}), "breaker");
    NOT_NULL(breaker_summary_read(NULL, &text), "breaker");
    NOT_NULL(breaker_events_subscribe(NULL, BREAKER_EVENT_ALL, hear, NULL, NULL, NULL), "breaker");
    NOT_NULL(breaker_call_begin(NULL, NULL, NONE, 0, &call, &step), "breaker");
    NOT_NULL(breaker_overrun_end(NULL), "breaker");
    NOT_NULL(breaker_lane_enter(NULL, &permit), "breaker");
    NOT_NULL(breaker_lane_leave(NULL, &permit), "breaker");
    NOT_NULL(breaker_lane_report(NULL, &permit, 0, BREAKER_OUTCOME_SUCCESS, NONE, &call, &step), "breaker");
    NOT_NULL(breaker_state_observe(NULL, false, false), "breaker");
}

static void null_arguments(void) {
    NOT_NULL(breaker_create(NULL, NULL, &made), "name");
    NOT_NULL(breaker_create("a", NULL, NULL), "out");
    NOT_NULL(breaker_configure(breaker, NULL), "options");
    NOT_NULL(breaker_execute(breaker, NULL, NULL, NULL, NULL), "target");
    NOT_NULL(breaker_permit_start(breaker, NULL, NULL), "permit");
    NOT_NULL(breaker_permit_success(breaker, NULL), "permit");
    NOT_NULL(breaker_permit_failure(breaker, NULL, NONE), "permit");
    NOT_NULL(breaker_permit_ignore(breaker, NULL), "permit");
    NOT_NULL(breaker_state_read(breaker, NULL), "state");
    NOT_NULL(breaker_snapshot_read(breaker, NULL), "snapshot");
    NOT_NULL(breaker_summary_read(breaker, NULL), "out");
    NOT_NULL(breaker_options_visit(breaker, NULL, NULL), "visitor");
    NOT_NULL(breaker_events_subscribe(breaker, BREAKER_EVENT_ALL, NULL, NULL, NULL, NULL), "listener");
    NOT_NULL(breaker_call_begin(breaker, NULL, NONE, 0, NULL, &step), "out");
    NOT_NULL(breaker_call_begin(breaker, NULL, NONE, 0, &call, NULL), "step");
    NOT_NULL(breaker_call_watch(NULL, count, NULL, NULL), "call");
    NOT_NULL(breaker_call_resume(NULL, &step), "call");
    NOT_NULL(breaker_call_report(NULL, BREAKER_OUTCOME_SUCCESS, NONE, &step), "call");
    NOT_NULL(breaker_options_create(NULL), "out");
    NOT_NULL(breaker_options_set(NULL, "a", "b"), "options");
    NOT_NULL(breaker_options_set(options, NULL, "b"), "key");
    NOT_NULL(breaker_options_set(options, "a", NULL), "value");
    NOT_NULL(breaker_options_set_number(options, NULL, 1), "key");
    NOT_NULL(breaker_options_set_clock(options, NULL), "clock");
    NOT_NULL(breaker_options_set_state(NULL), "options");
    NOT_NULL(breaker_options_set_storage(options, NULL, NULL, NULL), "storage");
    NOT_NULL(breaker_storage_reply(NULL, NULL, NULL, 0, -1), "job");
    NOT_NULL(breaker_clock_create(NULL, NULL, NULL, NULL), "out");
    NOT_NULL(breaker_clock_advance(NULL, 1), "clock");
    NOT_NULL(breaker_clock_read(manual, NULL), "now_ms");
    NOT_NULL(breaker_registry_create(NULL, BREAKER_FORMAT_TOML, NULL, NULL), "out");
    NOT_NULL(breaker_registry_load(NULL, NULL, &made_registry), "path");
    NOT_NULL(breaker_registry_get(NULL, "a", NULL, &made), "registry");
    NOT_NULL(breaker_registry_get(registry, NULL, NULL, &made), "name");
    NOT_NULL(breaker_registry_configure(registry, NULL, BREAKER_FORMAT_TOML), "config");
    NOT_NULL(breaker_registry_reload(NULL), "registry");
    NOT_NULL(breaker_registry_clear(NULL), "registry");
    NOT_NULL(breaker_registry_subscribe(NULL, BREAKER_EVENT_ALL, hear, NULL, NULL, NULL), "registry");
    NOT_NULL(breaker_registry_visit_breakers(registry, NULL, NULL), "visitor");
    NOT_NULL(breaker_registry_visit_bulkheads(registry, NULL, NULL), "visitor");
    NOT_NULL(breaker_registry_prometheus(NULL, &text), "registry");
    NOT_NULL(breaker_registry_ready(NULL), "registry");
    NOT_NULL(breaker_registry_close(NULL), "registry");
    NOT_NULL(breaker_log_guard_create(NULL, NULL, 1, &made_guard), "error_types");
    NOT_NULL(breaker_log_guard_create(NULL, (const char *[]){NULL}, 1, &made_guard), "error_types");
    NOT_NULL(breaker_log_guard_check(NULL, "a", &flag, NULL), "guard");
    NOT_NULL(breaker_log_guard_check(guard, NULL, &flag, NULL), "type");
    NOT_NULL(breaker_log_guard_check(guard, "a", NULL, NULL), "should_log");
    NOT_NULL(breaker_log_guard_visit(guard, NULL, NULL), "visitor");
}

static void freeing_null(void) {
    breaker_free(NULL);
    breaker_options_free(NULL);
    breaker_clock_free(NULL);
    breaker_call_free(NULL);
    breaker_subscription_free(NULL);
    breaker_registry_free(NULL);
    breaker_log_guard_free(NULL);
    breaker_text_free(NULL);
}

static void bad_text(void) {
    NOT_TEXT(breaker_create(LATIN1, NULL, &made));
    NOT_TEXT(breaker_options_set(options, LATIN1, "1"));
    NOT_TEXT(breaker_options_set(options, "mode", LATIN1));
    NOT_TEXT(breaker_options_set_number(options, LATIN1, 1));
    NOT_TEXT(breaker_command_execute(breaker, LATIN1, NONE, succeed, NULL, NULL, NULL));
    NOT_TEXT(breaker_call_begin(breaker, LATIN1, NONE, 0, &call, &step));
    NOT_TEXT(breaker_registry_create(LATIN1, BREAKER_FORMAT_TOML, NULL, &made_registry));
    NOT_TEXT(breaker_registry_load(LATIN1, NULL, &made_registry));
    NOT_TEXT(breaker_registry_get(registry, LATIN1, NULL, &made));
    NOT_TEXT(breaker_log_guard_check(guard, LATIN1, &flag, NULL));
    REFUSES(breaker_create("", NULL, &made), BREAKER_ERROR_CONFIG, "256");
}

static breaker_outcome_t answer_nonsense(void *context, breaker_attempt_t *attempt) {
    (void)context, (void)attempt;
    return 99;
}

static void bad_numbers(void) {
    BAD(breaker_execute(breaker, answer_nonsense, fall_back, NULL, NULL), "99");
    BAD(breaker_registry_create("", 7, NULL, &made_registry), "format");
    BAD(breaker_registry_configure(registry, "", -1), "format");
    BAD(breaker_events_subscribe(breaker, 0, hear, NULL, NULL, NULL), "kinds");
    BAD(breaker_events_subscribe(breaker, 1u << 20, hear, NULL, NULL, NULL), "kinds");
    BAD(breaker_call_begin(breaker, NULL, NONE, 1u << 20, &call, &step), "flags");
    BAD(breaker_snapshot_read(breaker, &(breaker_snapshot_t){0}), "sizeof");
    BAD(breaker_command_execute(breaker, NULL, NAN, succeed, NULL, NULL, NULL), "timeout_ms");
    BAD(breaker_clock_advance(manual, -2), "-2");
    REFUSES(breaker_trip(breaker, NAN), BREAKER_ERROR_CONFIG, "duration_ms");
    const char *names[] = {breaker_status_name(INT32_MIN), breaker_state_name(3), breaker_reason_name(-1), breaker_event_name(3)};
    for (size_t i = 0; i < COUNT(names); i++) {
        CHECK(strcmp(names[i], "unknown") == 0);
    }
    const double numbers[] = {NAN, INFINITY, -INFINITY, -1, 1e300};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        breaker_options_t *bad = OPTIONS(NULL);
        OK(breaker_options_set_number(bad, "open_for", numbers[i]));
        REFUSES(breaker_configure(breaker, bad), BREAKER_ERROR_CONFIG, "open_for");
        breaker_options_free(bad);
    }
}

static void permits_out_of_turn(void) {
    breaker_t *other = breaker_of(NULL, NULL);
    breaker_permit_t refused, garbage;
    memset(&garbage, 0xAB, sizeof garbage);
    refused = garbage;
    OK(breaker_permit_start(breaker, &permit, NULL));
    GIVES(breaker_permit_start(breaker, &refused, NULL), BREAKER_REJECTED);
    REFUSES(breaker_permit_ignore(breaker, &refused), BREAKER_ERROR_SETTLED, "not granted");
    BAD(breaker_permit_success(breaker, &garbage), "permit");
    BAD(breaker_permit_success(other, &permit), "permit");
    BAD(breaker_permit_failure(breaker, &permit, NAN), "retry_after_ms");
    OK(breaker_permit_success(breaker, &permit));
    REFUSES(breaker_permit_success(breaker, &permit), BREAKER_ERROR_SETTLED, "already settled");
    REFUSES(breaker_permit_failure(breaker, &permit, NONE), BREAKER_ERROR_SETTLED, "already settled");
    CHECK(snapshot_of(breaker).successes == 1 && snapshot_of(breaker).failures == 0);
    breaker_free(other);
}

static void calls_out_of_turn(void) {
    breaker_call_t *waiting;
    OK(breaker_call_begin(breaker, NULL, NONE, 0, &call, &step));
    OK(breaker_call_begin(breaker, NULL, NONE, 0, &waiting, &step));
    BAD(breaker_call_report(waiting, BREAKER_OUTCOME_SUCCESS, NONE, &step), "waiting");
    breaker_call_free(waiting);
    BAD(breaker_call_resume(call, &step), "not waiting");
    BAD(breaker_call_report(call, -1, NONE, &step), "outcome");
    BAD(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS | BREAKER_OUTCOME_RUNS_ON, NONE, &step), "outcome");
    OK(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, NONE, &step));
    REFUSES(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, NONE, &step), BREAKER_ERROR_SETTLED, "done");
    REFUSES(breaker_overrun_end(breaker), BREAKER_ERROR_SETTLED, "running on");
    breaker_call_free(call);
}

static void a_failed_function_leaves_nothing_to_free(void) {
    int releases = 0;
    made = breaker;
    NOT_NULL(breaker_create(NULL, NULL, &made), "name");
    CHECK(made == NULL);
    BAD(breaker_events_subscribe(breaker, 0, hear, count, &releases, NULL), "kinds");
    CHECK(releases == 1);
}

int main(void) {
    CHECK(strcmp(breaker_error_message(), "") == 0);
    manual = manual_clock();
    options = OPTIONS(NULL);
    breaker = breaker_of(OPTIONS("max_concurrent", "1", "max_queue", "1"), manual);
    OK(breaker_registry_create(NULL, BREAKER_FORMAT_TOML, NULL, &registry));
    OK(breaker_log_guard_create(NULL, NULL, 0, &guard));

    null_breakers();
    null_arguments();
    freeing_null();
    bad_text();
    bad_numbers();
    permits_out_of_turn();
    calls_out_of_turn();
    a_failed_function_leaves_nothing_to_free();

    CHECK(snapshot_of(breaker).in_flight == 0 && snapshot_of(breaker).queued == 0);
    OK(breaker_configure(breaker, options));
    OK(breaker_permit_start(breaker, &permit, NULL));
    puts("misuse is refused");
}
