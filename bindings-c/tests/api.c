/* What the scenarios do not reach: results, events, clocks, the registry, the log guard, and who frees what. */
#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <unistd.h>

typedef struct {
    char text[1024];
    int releases;
    breaker_t *breaker;
    breaker_clock_t *clock;
    breaker_subscription_t *subscription;
} notes_t;

#define NOTE(context, ...) snprintf(strchr(((notes_t *)context)->text, 0), 256, __VA_ARGS__)

static void noted(notes_t *notes, const char *expected) {
    if (strcmp(notes->text, expected) != 0) {
        fprintf(stderr, "expected \"%s\"\n     got \"%s\"\n", expected, notes->text);
        abort();
    }
    notes->text[0] = 0;
}

static void note_event(void *notes, const breaker_event_t *event) { NOTE(notes, "%s ", breaker_event_name(event->kind)); }

static void note_release(void *notes) { ((notes_t *)notes)->releases++; }

static breaker_outcome_t fail_slowly(void *notes, breaker_attempt_t *attempt) {
    NOTE(notes, "%d:%g ", (int)attempt->number, attempt->remaining_ms);
    OK(breaker_clock_advance(((notes_t *)notes)->clock, 300));
    return BREAKER_OUTCOME_FAILURE;
}

static breaker_status_t give_own_status(void *notes, const breaker_result_t *result) {
    NOTE(notes, "fallback for %s", breaker_status_name(result->status));
    return 42;
}

static void a_result_describes_the_call(void) {
    notes_t notes = {.clock = manual_clock()};
    breaker_t *breaker = breaker_of(OPTIONS("retries", "1", "retry_jitter", "0%", "timeout", "500ms", "deadline", "800ms"), notes.clock);
    breaker_result_t result;
    GIVES(breaker_execute(breaker, fail_slowly, give_own_status, &notes, &result), 42);
    noted(&notes, "1:500 2:400 fallback for failed");
    CHECK(result.status == BREAKER_FAILED && result.attempts == 2 && result.flags == BREAKER_FLAG_FALLBACK);
    CHECK(result.elapsed_ms == 700 && result.timeout_ms == 400 && result.reason == BREAKER_REASON_NONE);

    /* A late target is a timeout to the circuit, and its own failure gets the retry and the fallback. */
    GIVES(breaker_command_execute(breaker, NULL, 200, fail_slowly, give_own_status, &notes, &result), 42);
    noted(&notes, "1:200 2:200 fallback for failed");
    CHECK(snapshot_of(breaker).timeouts == 2);

    OK(breaker_trip(breaker, 1500));
    REFUSES(breaker_execute(breaker, succeed, NULL, NULL, &result), BREAKER_REJECTED, "test");
    CHECK(result.reason == BREAKER_REASON_OPEN && result.retry_after_ms == 1500 && result.attempts == 0);
    char *summary;
    OK(breaker_summary_read(breaker, &summary));
    CHECK(strstr(summary, "open") != NULL);
    breaker_text_free(summary);
    char *message;
    OK(breaker_timeout_message(breaker, 1500, &message));
    CHECK(strstr(message, "\"test\" timed out after 1.5s") != NULL);
    breaker_text_free(message);
    REFUSES(breaker_timeout_message(breaker, -2, &message), BREAKER_ERROR_ARGUMENT, "allowed_ms");
    OK(breaker_fallback_record(breaker));
    CHECK(snapshot_of(breaker).fallbacks == 3);
    breaker_free(breaker);
    breaker_clock_free(notes.clock);
}

static breaker_outcome_t ask_for_ages(void *context, breaker_attempt_t *attempt) {
    attempt->retry_after_ms = 1e300;
    return fail(context, attempt);
}

static void an_absurd_asked_wait_is_capped(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(OPTIONS("consecutive_failures", "1", "retry_after_max", "1min", "retries", "1"), clock);
    GIVES(breaker_execute(breaker, ask_for_ages, NULL, NULL, NULL), BREAKER_FAILED);
    CHECK(snapshot_of(breaker).retry_after_ms == 60000);
    breaker_clock_free(clock);
    breaker_free(breaker);
}

static void note_details(void *notes, const breaker_event_t *event) {
    NOTE(notes, "%s/%s/%s/%s ", event->breaker, event->command, breaker_event_name(event->kind), event->rule ? event->rule : "-");
}

static void events_come_in_order(void) {
    notes_t notes = {.clock = manual_clock()}, details = {0};
    breaker_t *breaker = breaker_of(OPTIONS("consecutive_failures", "1", "open_for", "1s"), notes.clock);
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_ALL, note_event, note_release, &notes, NULL));
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_FAILURE | BREAKER_EVENT_OPENED, note_details, NULL, &details, NULL));
    OK(breaker_command_execute(breaker, "read", BREAKER_NONE, fail, fall_back, NULL, NULL));
    noted(&notes, "started failure opened fallback completed ");
    noted(&details, "test/read/failure/- test/read/opened/consecutive_failures ");
    GIVES(breaker_execute(breaker, succeed, NULL, NULL, NULL), BREAKER_REJECTED);
    noted(&notes, "rejected completed ");
    OK(breaker_clock_advance(notes.clock, 1000));
    OK(breaker_execute(breaker, succeed, NULL, NULL, NULL));
    noted(&notes, "half_opened started success closed completed ");
    breaker_free(breaker);
    CHECK(notes.releases == 1);
    breaker_clock_free(notes.clock);
}

static void reset_and_leave(void *context, const breaker_event_t *event) {
    notes_t *notes = context;
    note_event(notes, event);
    breaker_subscription_free(notes->subscription);
    CHECK(notes->releases == 0);
    OK(breaker_reset(notes->breaker));
    OK(breaker_execute(notes->breaker, succeed, NULL, NULL, NULL));
}

static void a_listener_may_reenter_and_unsubscribe(void) {
    notes_t notes = {.breaker = breaker_of(NULL, NULL)};
    OK(breaker_events_subscribe(notes.breaker, BREAKER_EVENT_ALL, reset_and_leave, note_release, &notes, &notes.subscription));
    OK(breaker_trip(notes.breaker, BREAKER_NONE));
    noted(&notes, "opened ");
    CHECK(notes.releases == 1 && snapshot_of(notes.breaker).successes == 1);
    breaker_free(notes.breaker);
}

static void note_and_leave(void *notes, const breaker_event_t *event) {
    note_event(notes, event);
    breaker_subscription_free(((notes_t *)notes)->subscription);
}

static void a_listener_that_is_removed_during_an_event_does_not_hear_it(void) {
    notes_t notes = {.breaker = breaker_of(NULL, NULL)};
    OK(breaker_events_subscribe(notes.breaker, BREAKER_EVENT_OPENED, note_and_leave, NULL, &notes, NULL));
    OK(breaker_events_subscribe(notes.breaker, BREAKER_EVENT_OPENED, note_event, note_release, &notes, &notes.subscription));
    OK(breaker_trip(notes.breaker, BREAKER_NONE));
    noted(&notes, "opened ");
    CHECK(notes.releases == 1);
    breaker_free(notes.breaker);
}

static void note_wake(void *notes) { NOTE(notes, "wake "); }

static breaker_call_t *queued_call(notes_t *notes) {
    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_call_begin(notes->breaker, NULL, BREAKER_NONE, 0, &call, &step));
    OK(breaker_call_watch(call, note_wake, note_release, notes));
    OK(breaker_call_resume(call, &step));
    CHECK(step.action == BREAKER_ACTION_WAIT);
    return call;
}

static void a_call_is_not_woken_by_its_own_leaving(void) {
    notes_t notes = {.clock = manual_clock()};
    notes.breaker = breaker_of(OPTIONS("max_concurrent", "1", "max_queue", "3", "max_wait", "1s"), notes.clock);
    breaker_permit_t held;
    breaker_step_t step;
    OK(breaker_permit_start(notes.breaker, &held, NULL));
    breaker_call_t *expired = queued_call(&notes), *cancelled = queued_call(&notes), *freed = queued_call(&notes);
    OK(breaker_call_report(cancelled, BREAKER_OUTCOME_CANCELLED, BREAKER_NONE, &step));
    breaker_call_free(cancelled);
    breaker_call_free(freed);
    OK(breaker_clock_advance(notes.clock, 1000));
    OK(breaker_call_resume(expired, &step));
    CHECK(step.result.reason == BREAKER_REASON_QUEUE_TIMEOUT);
    breaker_call_free(expired);
    noted(&notes, "");
    CHECK(notes.releases == 3);
    breaker_free(notes.breaker);
    breaker_clock_free(notes.clock);
}

static breaker_call_t *call_to_cancel;

static void cancel_the_call(void *notes) {
    breaker_step_t step;
    breaker_call_t *call = call_to_cancel;
    call_to_cancel = NULL;
    if (call) {
        OK(breaker_call_report(call, BREAKER_OUTCOME_CANCELLED, BREAKER_NONE, &step));
        NOTE(notes, "%s", breaker_status_name(step.result.status));
    }
}

static void cancel_from_listener(void *notes, const breaker_event_t *event) { (void)event, cancel_the_call(notes); }

static void cancel_from_storage(void *notes, const breaker_storage_job_t *job) {
    cancel_the_call(notes);
    NOTE(notes, "%s", job->action == BREAKER_STORAGE_FAIL ? " stored" : "");
    OK(breaker_storage_reply(job, NULL, NULL, 0, -1));
}

static void a_callback_may_cancel_the_call_that_caused_it(bool from_storage) {
    notes_t notes = {0};
    breaker_options_t *options = OPTIONS("failure_count", "1", "retries", "1");
    OK(from_storage ? breaker_options_set_storage(options, cancel_from_storage, NULL, &notes) : BREAKER_OK);
    breaker_t *breaker = breaker_of(options, NULL);
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_OPENED, cancel_from_listener, NULL, &notes, NULL));
    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    call_to_cancel = call;
    OK(breaker_call_report(call, BREAKER_OUTCOME_FAILURE, BREAKER_NONE, &step));
    noted(&notes, from_storage ? "cancelled stored" : "cancelled");
    CHECK(step.action == BREAKER_ACTION_WAIT);
    GIVES(breaker_call_resume(call, &step), BREAKER_ERROR_SETTLED);

    /* The storage gets its next job, so the breaker has had its reply. */
    OK(breaker_reset(breaker));
    GIVES(breaker_execute(breaker, fail, NULL, NULL, NULL), BREAKER_FAILED);
    noted(&notes, from_storage ? " stored" : "");
    breaker_call_free(call);
    breaker_free(breaker);
}

static void a_binding_may_serve_a_state_without_tasks(void) {
    notes_t notes = {0};
    breaker_options_t *options = OPTIONS(NULL);
    OK(breaker_options_set_state(options));
    breaker_t *breaker = breaker_of(options, NULL);
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_OPENED | BREAKER_EVENT_CLOSED, note_event, NULL, &notes, NULL));
    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    CHECK(step.result.flags == BREAKER_FLAG_JUDGED);
    OK(breaker_call_report(call, BREAKER_OUTCOME_FAILURE, BREAKER_NONE, &step));
    CHECK(step.result.flags == BREAKER_FLAG_COUNTED_FAILURE);
    OK(breaker_state_observe(breaker, true, true));
    GIVES(breaker_execute(breaker, succeed, NULL, NULL, NULL), BREAKER_REJECTED);
    OK(breaker_state_observe(breaker, false, false));
    noted(&notes, "opened closed ");
    breaker_call_free(call);
    breaker_free(breaker);
}

static double read_variable(void *now) { return *(double *)now; }

static void an_injected_clock_rules(void) {
    double *now = calloc(1, sizeof *now);
    *now = 1.8e12; /* as from a wall clock */
    breaker_clock_t *clock;
    OK(breaker_clock_create(read_variable, free, now, &clock));
    breaker_t *breaker = breaker_of(OPTIONS(NULL), clock);
    breaker_clock_free(clock);
    OK(breaker_trip(breaker, 1000));
    *now += 999;
    CHECK(snapshot_of(breaker).state == BREAKER_STATE_OPEN);
    *now += 2;
    CHECK(snapshot_of(breaker).state == BREAKER_STATE_HALF_OPEN);
    *now = 0;
    CHECK(snapshot_of(breaker).state == BREAKER_STATE_HALF_OPEN);
    breaker_free(breaker);
}

static void note_option(void *notes, const breaker_option_t *option) {
    if (strcmp(option->key, "open_for") == 0 || strcmp(option->key, "timeout") == 0) {
        NOTE(notes, "%s=%s(%g) ", option->key, option->text, option->number);
    }
}

static void has_options(const breaker_t *breaker, const char *expected) {
    notes_t notes = {0};
    OK(breaker_options_visit(breaker, note_option, &notes));
    noted(&notes, expected);
}

static void options_read_back(void) {
    breaker_options_t *options = OPTIONS(NULL);
    OK(breaker_options_set_number(options, "openFor", 1500));
    breaker_t *breaker = breaker_of(options, NULL);
    has_options(breaker, "open_for=1.5s(1500) timeout=off(0) ");
    breaker_free(breaker);
}

static void an_overrun_keeps_its_slot(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(OPTIONS("max_concurrent", "1", "timeout", "1s"), clock);
    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    OK(breaker_clock_advance(clock, step.time_ms));
    OK(breaker_call_report(call, BREAKER_OUTCOME_TIMED_OUT | BREAKER_OUTCOME_RUNS_ON, BREAKER_NONE, &step));
    CHECK(step.result.status == BREAKER_TIMED_OUT && step.overrun_ms == 1000);
    breaker_call_free(call);
    GIVES(breaker_execute(breaker, succeed, NULL, NULL, NULL), BREAKER_REJECTED);
    OK(breaker_overrun_end(breaker));

    /* Freeing a running call gives its slot back, and a call outlives the breaker's handle. */
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    breaker_call_free(call);
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    CHECK(step.action == BREAKER_ACTION_RUN);
    breaker_free(breaker);
    OK(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, BREAKER_NONE, &step));
    breaker_call_free(call);
    breaker_clock_free(clock);
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void a_registry_loads_and_reloads(void) {
    char path[] = "/tmp/breakers-XXXXXX";
    close(mkstemp(path));
    write_file(path, "\xEF\xBB\xBF[Breakers.pay]\r\n\r\nOPEN_FOR = \"30s\"\r\n");
    setenv("BREAKER__PAY__TIMEOUT", "2s", 1);
    breaker_registry_t *registry;
    breaker_t *pay, *again;
    OK(breaker_registry_load(path, NULL, &registry));
    OK(breaker_registry_get(registry, "pay", NULL, &pay));
    OK(breaker_registry_get(registry, "pay", NULL, &again));
    CHECK(pay == again);
    breaker_free(again);
    has_options(pay, "open_for=30s(30000) timeout=2s(2000) ");

    OK(breaker_trip(pay, 3600000));
    write_file(path, "[breakers.pay]\nopen_for = 30\n");
    REFUSES(breaker_registry_reload(registry), BREAKER_ERROR_CONFIG, path);
    has_options(pay, "open_for=30s(30000) timeout=2s(2000) ");
    write_file(path, "[breakers.pay]\nopen_for = \"9s\"\n");
    OK(breaker_registry_reload(registry));
    has_options(pay, "open_for=9s(9000) timeout=2s(2000) ");
    CHECK(snapshot_of(pay).state == BREAKER_STATE_OPEN);

    breaker_registry_free(registry);
    OK(breaker_reset(pay));
    breaker_free(pay);
    unlink(path);
    REFUSES(breaker_registry_load(path, NULL, &registry), BREAKER_ERROR_CONFIG, path);
}

static void note_breaker(void *notes, const breaker_member_t *member) {
    NOTE(notes, "%s:%d ", member->name, (int)snapshot_of(member->breaker).in_flight);
}

static void note_bulkhead(void *notes, const breaker_bulkhead_t *bulkhead) {
    NOTE(notes, "%s:%d/%d", bulkhead->name, (int)bulkhead->in_flight, (int)bulkhead->max_concurrent);
}

static void a_registry_shares_and_reports(void) {
    const char *config = "{\"defaults\": {\"bulkhead\": \"db\"}, \"bulkheads\": {\"db\": {\"max_concurrent\": 1}}}";
    notes_t notes = {0};
    breaker_registry_t *registry;
    breaker_t *a, *b;
    OK(breaker_registry_create(config, BREAKER_FORMAT_JSON, NULL, &registry));
    OK(breaker_registry_get(registry, "a", NULL, &a));
    OK(breaker_registry_subscribe(registry, BREAKER_EVENT_REJECTED, note_event, note_release, &notes, &notes.subscription));
    OK(breaker_registry_get(registry, "b\"", NULL, &b));
    OK(breaker_registry_ready(registry));

    breaker_permit_t held, refused;
    OK(breaker_permit_start(a, &held, NULL));
    GIVES(breaker_permit_start(b, &refused, NULL), BREAKER_REJECTED);
    OK(breaker_registry_visit_breakers(registry, note_breaker, &notes));
    OK(breaker_registry_visit_bulkheads(registry, note_bulkhead, &notes));
    noted(&notes, "rejected a:1 b\":0 db:1/1");
    char *metrics;
    OK(breaker_registry_prometheus(registry, &metrics));
    CHECK(strstr(metrics, "# TYPE breaker_") && strstr(metrics, "\"b\\\"\""));
    breaker_text_free(metrics);

    OK(breaker_permit_success(a, &held));
    OK(breaker_registry_configure(registry, "defaults.mode = 'force_open'", BREAKER_FORMAT_TOML));
    CHECK(snapshot_of(b).mode == BREAKER_MODE_FORCE_OPEN);
    OK(breaker_registry_configure(registry, "defaults:\n  mode: dry_run", BREAKER_FORMAT_YAML));
    CHECK(snapshot_of(b).mode == BREAKER_MODE_DRY_RUN);
    OK(breaker_registry_clear(registry));
    OK(breaker_registry_visit_breakers(registry, note_breaker, &notes));
    noted(&notes, "");
    OK(breaker_registry_close(registry));
    breaker_registry_free(registry);
    breaker_free(a);
    breaker_free(b);
    breaker_subscription_free(notes.subscription);
    CHECK(notes.releases == 1);
}

static void note_history(void *notes, const breaker_log_entry_t *entry) {
    NOTE(notes, "%s:%d,%d,%d ", entry->type, (int)entry->count, (int)entry->suppressed, (int)entry->triggered_count);
}

static void the_log_guard_goes_quiet(void) {
    notes_t notes = {.clock = manual_clock()};
    breaker_options_t *options = OPTIONS("max_count", "2", "quiet_for", "1s");
    OK(breaker_options_set_clock(options, notes.clock));
    breaker_log_guard_t *guard;
    OK(breaker_log_guard_create(options, (const char *[]){"Flood"}, 1, &guard));
    for (int i = 0; i < 6; i++) {
        bool should_log;
        uint64_t suppressed;
        OK(breaker_clock_advance(notes.clock, i == 5 ? 1000 : 0));
        OK(breaker_log_guard_check(guard, "Flood", &should_log, &suppressed));
        NOTE(&notes, "%s%d ", should_log ? "log" : "quiet", (int)suppressed);
        OK(breaker_log_guard_check(guard, "Other", &should_log, NULL));
        CHECK(should_log);
    }
    OK(breaker_log_guard_visit(guard, note_history, &notes));
    noted(&notes, "log0 log0 quiet0 quiet0 quiet0 log3 Flood:6,3,1 Other:6,0,0 ");
    breaker_log_guard_free(guard);
    breaker_options_free(options);
    breaker_clock_free(notes.clock);
}

static breaker_outcome_t give_outcome(void *outcome, breaker_attempt_t *attempt) {
    (void)attempt;
    return *(breaker_outcome_t *)outcome;
}

static void a_final_refusal_is_not_retried(void) {
    breaker_t *breaker = breaker_of(OPTIONS("retries", "1", "consecutive_failures", "1"), NULL);
    breaker_result_t result;
    OK(breaker_execute(breaker, give_outcome, fall_back, &(breaker_outcome_t){BREAKER_OUTCOME_FINAL_REFUSAL}, &result));
    CHECK(result.status == BREAKER_FAILED && result.attempts == 1);
    CHECK(snapshot_of(breaker).ignored == 1 && snapshot_of(breaker).state == BREAKER_STATE_CLOSED);
    breaker_free(breaker);
}

static breaker_t *half_open(breaker_clock_t *clock) {
    breaker_t *breaker = breaker_of(OPTIONS("close_after", "1"), clock);
    OK(breaker_trip(breaker, 1000));
    OK(breaker_clock_advance(clock, 1000));
    return breaker;
}

static void call_in_each_form(void *breaker) {
    breaker_permit_t permit;
    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_execute(breaker, succeed, NULL, NULL, NULL));
    OK(breaker_permit_start(breaker, &permit, NULL));
    OK(breaker_permit_success(breaker, &permit));
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    CHECK(step.action == BREAKER_ACTION_RUN);
    breaker_call_free(call);
}

static void be_rejected(void *breaker) { GIVES(breaker_execute(breaker, succeed, NULL, NULL, NULL), BREAKER_REJECTED); }

static void only_calls_within_a_permit_join_its_probe(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = half_open(clock), *other = half_open(clock);
    breaker_permit_t permit, of_other;
    OK(breaker_permit_start(breaker, &permit, NULL));
    OK(breaker_permit_start(other, &of_other, NULL));
    OK(breaker_permit_within(breaker, &permit, call_in_each_form, breaker));
    OK(breaker_permit_within(breaker, &permit, be_rejected, other));
    be_rejected(breaker);
    OK(breaker_permit_success(breaker, &permit));
    CHECK(snapshot_of(breaker).state == BREAKER_STATE_CLOSED);
    GIVES(breaker_permit_within(breaker, &permit, be_rejected, breaker), BREAKER_ERROR_SETTLED);
    breaker_free(breaker);
    breaker_free(other);
    breaker_clock_free(clock);
}

static void a_probe_refused_by_its_own_circuit_makes_room(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = half_open(clock);
    breaker_permit_t permit;
    breaker_outcome_t own = BREAKER_OUTCOME_REFUSED | BREAKER_OUTCOME_OWN_CIRCUIT;
    GIVES(breaker_execute(breaker, give_outcome, NULL, &own, NULL), BREAKER_FAILED);
    OK(breaker_permit_start(breaker, &permit, NULL));
    OK(breaker_execute(breaker, succeed, NULL, NULL, NULL));
    OK(breaker_permit_success(breaker, &permit));
    CHECK(snapshot_of(breaker).state == BREAKER_STATE_CLOSED);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

/* Programs built against any release carry these. */
_Static_assert(sizeof(breaker_permit_t) == 32 && sizeof(breaker_result_t) == 64 && sizeof(breaker_step_t) == 88, "the ABI is frozen");

int main(void) {
    a_result_describes_the_call();
    an_absurd_asked_wait_is_capped();
    a_final_refusal_is_not_retried();
    only_calls_within_a_permit_join_its_probe();
    a_probe_refused_by_its_own_circuit_makes_room();
    events_come_in_order();
    a_listener_may_reenter_and_unsubscribe();
    a_listener_that_is_removed_during_an_event_does_not_hear_it();
    a_call_is_not_woken_by_its_own_leaving();
    a_callback_may_cancel_the_call_that_caused_it(false);
    a_callback_may_cancel_the_call_that_caused_it(true);
    a_binding_may_serve_a_state_without_tasks();
    an_injected_clock_rules();
    options_read_back();
    an_overrun_keeps_its_slot();
    a_registry_loads_and_reloads();
    a_registry_shares_and_reports();
    the_log_guard_goes_quiet();
    printf("the API of libbreaker %s works\n", breaker_version());
}
