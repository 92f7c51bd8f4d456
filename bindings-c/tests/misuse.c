/* Each mistake that a caller can make gives a status and a message, and loses nothing. */
#include "binding.h"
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
    NOT_NULL(breaker_timeout_message(NULL, 1, &text), "breaker");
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
    NOT_NULL(breaker_call_within(NULL, free, NULL), "call");
    NOT_NULL(breaker_permit_within(NULL, &permit, free, NULL), "breaker");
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
    breaker_task_free(NULL);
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

static void abort_work(void *context) {
    (void)context;
    abort();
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
    BAD(breaker_call_report(call, BREAKER_OUTCOME_FAILURE | BREAKER_OUTCOME_OWN_CIRCUIT, NONE, &step), "outcome");
    BAD(breaker_call_within(waiting, abort_work, NULL), "no running attempt");
    NOT_NULL(breaker_call_within(call, NULL, NULL), "work");
    OK(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, NONE, &step));
    REFUSES(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, NONE, &step), BREAKER_ERROR_SETTLED, "done");
    REFUSES(breaker_overrun_end(breaker), BREAKER_ERROR_SETTLED, "running on");
    breaker_call_free(call);
}

static void do_no_job(void *context, const breaker_storage_job_t *job) { (void)context, (void)job; }

static void bad_bindings(void) {
    int releases = 0;
    const breaker_binding_t sound = {.size = sizeof sound, .notify = ignore_notice, .release = count, .context = &releases};
    breaker_binding_t binding;
    NOT_NULL(breaker_options_set_binding(options, NULL), "binding");
    BAD(breaker_options_set_binding(options, &(breaker_binding_t){0}), "sizeof(breaker_binding_t)");
    NOT_NULL(breaker_options_set_binding(NULL, &sound), "options");
    NOT_NULL((binding = sound, binding.notify = NULL, breaker_options_set_binding(options, &binding)), "notify");
    BAD((binding = sound, binding.flags = 1, breaker_options_set_binding(options, &binding)), "flags");
    CHECK(releases == 3);

    breaker_options_t *bound = with_binding(OPTIONS("failure_count", "1"), sound);
    REFUSES(breaker_configure(breaker, bound), BREAKER_ERROR_CONFIG, "a new breaker");
    OK(breaker_options_set_storage(bound, do_no_job, NULL, NULL));
    REFUSES(breaker_create("a", bound, &made), BREAKER_ERROR_CONFIG, "BREAKER_FLAG_STORAGE");
    breaker_options_free(bound);
    NOT_NULL(breaker_events_hear(NULL, 0), "breaker");
    NOT_NULL(breaker_registry_hear(NULL, 0), "registry");
    BAD(breaker_events_hear(breaker, 0), "no binding");
    BAD(drive_new(breaker, NULL, NULL, PLAIN(CALL)), "no binding");
}

static void a_binding_has_its_breaker_to_itself(const breaker_t *bound) {
    BAD(breaker_execute(bound, succeed, NULL, NULL, NULL), "has a binding");
    BAD(breaker_permit_start(bound, &permit, NULL), "has a binding");
    BAD(breaker_permit_success(bound, &permit), "has a binding");
    BAD(breaker_call_begin(bound, NULL, NONE, 0, &call, &step), "has a binding");
    BAD(breaker_lane_report(bound, &permit, 0, BREAKER_OUTCOME_SUCCESS, NONE, &call, &step), "has a binding");
    BAD(breaker_reset(bound), "has a binding");
    BAD(breaker_trip(bound, NONE), "has a binding");
    BAD(breaker_fallback_record(bound), "has a binding");
    BAD(breaker_overrun_end(bound), "has a binding");
    BAD(breaker_state_observe(bound, true, true), "has a binding");
    BAD(breaker_events_subscribe(bound, BREAKER_EVENT_ALL, hear, NULL, NULL, NULL), "has a binding");
}

/* Drives a sound input into an output with this one field changed. */
#define WITH_OUTPUT(change) (output = worker->output, output.change, breaker_task_drive(worker->task, &input, &output))

static void bad_task_arguments(worker_t *worker) {
    breaker_task_t *task;
    breaker_output_t output;
    breaker_input_t input = INPUT(START, .breaker = worker->breaker, .permit = &permit);
    NOT_NULL(breaker_task_create(1, NULL), "out");
    BAD(breaker_task_create(0, &task), "id");
    NOT_NULL(breaker_task_drive(NULL, &input, &worker->output), "task");
    NOT_NULL(breaker_task_drive(worker->task, NULL, &worker->output), "input");
    NOT_NULL(breaker_task_drive(worker->task, &input, NULL), "output");
    NOT_NULL(breaker_task_drive(worker->task, &PLAIN(CALL), &worker->output), "breaker");
    BAD(breaker_task_drive(worker->task, &(breaker_input_t){0}, &worker->output), "sizeof(breaker_input_t)");
    BAD(WITH_OUTPUT(size = 8), "sizeof(breaker_output_t)");
    BAD(WITH_OUTPUT(instruction_size = 64), "instruction_size");
    BAD(WITH_OUTPUT(instruction_size += 1), "instruction_size");
    BAD(WITH_OUTPUT(capacity = 0), "capacity");
    BAD(WITH_OUTPUT(text_capacity = 100), "text_capacity");
    NOT_NULL(WITH_OUTPUT(instructions = NULL), "instructions");
    for (input.kind = BREAKER_INPUT_ADOPT, input.permit = NULL; input.kind <= BREAKER_INPUT_SETTLE; input.kind++) {
        NOT_NULL(breaker_task_drive(worker->task, &input, &worker->output), "permit");
    }
    BAD(drive(worker, (breaker_input_t){.size = sizeof input, .kind = 99}), "99");
    BAD(drive(worker, INPUT(START, .probe = -2)), "probe");
    BAD(drive(worker, INPUT(CALL, .flags = 1)), "flags");
    BAD(drive(worker, INPUT(CALL, .time_ms = NAN)), "timeout_ms");
    NOT_TEXT(drive(worker, INPUT(CALL, .text = LATIN1)));
    REFUSES(drive(worker, INPUT(TRIP, .time_ms = NAN)), BREAKER_ERROR_CONFIG, "duration_ms");
    REFUSES(drive(worker, PLAIN(SETTLE)), BREAKER_ERROR_SETTLED, "not granted");
    CHECK(worker->output.count == 0);
}

static void tasks_out_of_turn(worker_t *worker) {
    BAD(drive(worker, PLAIN(RESUME)), "asked for");
    BAD(drive(worker, PLAIN(MORE)), "no more");
    OK(drive_once(worker, PLAIN(CALL)));
    BAD(drive(worker, PLAIN(CALL)), "not free");
    BAD(drive(worker, PLAIN(CONFIRM)), "asked for");
    BAD(drive(worker, INPUT(ANSWER, .answer = 3)), "answer");
    OK(drive(worker, INPUT(ANSWER, .answer = BREAKER_ANSWER_NO)));
    BAD(drive(worker, PLAIN(STORED)), "asked for");
    BAD(drive(worker, INPUT(REPORT, .attempt = 2)), "asked for");
    BAD(drive(worker, REPORT(-1)), "outcome");
    BAD(drive(worker, INPUT(REPORT, .attempt = 1, .pause_ms = -2)), "pause_ms");
    OK(drive(worker, REPORT(BREAKER_OUTCOME_SUCCESS)));
    BAD(drive(worker, REPORT(BREAKER_OUTCOME_SUCCESS)), "asked for");

    worker->output.capacity = 1;
    OK(drive_once(worker, PLAIN(START)));
    NOT_NULL(breaker_task_drive(worker->task, &PLAIN(ANSWER), &worker->output), "permit");
    OK(drive_once(worker, PLAIN(ANSWER)));
    CHECK(worker->output.more);
    BAD(drive(worker, REPORT(BREAKER_OUTCOME_SUCCESS)), "asked for");
    OK(drive(worker, PLAIN(MORE)));
    BAD(drive(worker, INPUT(SETTLE, .outcome = 99)), "99");
    OK(drive(worker, INPUT(SETTLE, .outcome = BREAKER_OUTCOME_SUCCESS)));
    CHECK(snapshot_of(worker->breaker).successes == 2 && snapshot_of(worker->breaker).in_flight == 0);
}

static void bad_tasks(void) {
    breaker_binding_t binding = {.kinds = BREAKER_EVENT_STARTED, .flags = BREAKER_FLAG_STATE};
    breaker_t *bound = breaker_of(with_binding(OPTIONS(NULL), binding), NULL);
    worker_t worker;
    worker_init(&worker, 1, bound, NULL, NULL);
    a_binding_has_its_breaker_to_itself(bound);
    bad_task_arguments(&worker);
    tasks_out_of_turn(&worker);
    breaker_task_free(worker.task);
    breaker_free(bound);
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
    bad_bindings();
    bad_tasks();
    a_failed_function_leaves_nothing_to_free();

    CHECK(snapshot_of(breaker).in_flight == 0 && snapshot_of(breaker).queued == 0);
    OK(breaker_configure(breaker, options));
    OK(breaker_permit_start(breaker, &permit, NULL));
    puts("misuse is refused");
}
