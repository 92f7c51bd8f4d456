/* What the scenarios do not reach of injected trouble, hedges and a call's own retries. */
#include "binding.h"

static const double NONE = BREAKER_NONE;

static void keep_event(void *kept, const breaker_event_t *event) { *(breaker_event_t *)kept = *event; }

static breaker_outcome_t must_not_run(void *context, breaker_attempt_t *attempt) {
    (void)context, (void)attempt;
    abort();
}

static void an_injected_failure_is_marked(void) {
    breaker_t *breaker = breaker_of(OPTIONS("inject_failure_rate", "100%"), NULL);
    breaker_event_t injected = {0}, failure = {0};
    breaker_result_t result;
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_INJECTED, keep_event, NULL, &injected, NULL));
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_FAILURE, keep_event, NULL, &failure, NULL));
    REFUSES(breaker_execute(breaker, must_not_run, NULL, NULL, &result), BREAKER_FAILED, "\"test\" injected this failure");
    CHECK(result.flags == BREAKER_FLAG_INJECTED && result.attempts == 1);
    CHECK(injected.flags == BREAKER_FLAG_FAILS && injected.duration_ms == 0);
    CHECK(failure.flags == BREAKER_FLAG_INJECTED && failure.duration_ms >= 0);
    OK(breaker_execute(breaker, must_not_run, fall_back, NULL, &result));
    CHECK(result.flags == (BREAKER_FLAG_INJECTED | BREAKER_FLAG_FALLBACK));

    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_call_begin(breaker, NULL, NONE, 0, &call, &step));
    CHECK(step.action == BREAKER_ACTION_DONE && step.result.flags == (BREAKER_FLAG_INJECTED | BREAKER_FLAG_COUNTED_FAILURE));
    CHECK(strstr(breaker_error_message(), "inject_failure_rate"));
    breaker_call_free(call);
    breaker_free(breaker);
}

static void a_result_is_marked_only_if_the_target_did_not_run(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(OPTIONS("inject_delay", "200ms"), clock);
    breaker_event_t injected = {0}, failure = {0};
    breaker_result_t result;
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_INJECTED, keep_event, NULL, &injected, NULL));
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_FAILURE, keep_event, NULL, &failure, NULL));
    REFUSES(breaker_execute(breaker, fail, NULL, NULL, &result), BREAKER_FAILED, "the target failed");
    CHECK(result.flags == 0 && failure.flags == BREAKER_FLAG_INJECTED && injected.flags == 0 && injected.duration_ms == 200);
    REFUSES(breaker_command_execute(breaker, NULL, 50, must_not_run, NULL, NULL, &result), BREAKER_TIMED_OUT, "after 50ms");
    CHECK(result.flags == BREAKER_FLAG_INJECTED && failure.flags == (BREAKER_FLAG_INJECTED | BREAKER_FLAG_TIMED_OUT));
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void a_call_in_its_injected_delay_is_waiting(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(OPTIONS("inject_delay", "200ms", "timeout", "500ms"), clock);
    breaker_call_t *call, *dropped;
    breaker_step_t step;
    OK(breaker_call_begin(breaker, NULL, NONE, 0, &dropped, &step));
    breaker_call_free(dropped);
    OK(breaker_call_begin(breaker, NULL, NONE, 0, &call, &step));
    REFUSES(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, NONE, &step), BREAKER_ERROR_ARGUMENT, "is waiting");
    OK(breaker_clock_advance(clock, 150));
    OK(breaker_call_resume(call, &step));
    CHECK(step.action == BREAKER_ACTION_DELAY && step.time_ms == 50);
    OK(breaker_clock_advance(clock, 50));
    OK(breaker_call_resume(call, &step));
    CHECK(step.action == BREAKER_ACTION_RUN && step.time_ms == 300 && step.result.timeout_ms == 500);
    REFUSES(breaker_call_resume(call, &step), BREAKER_ERROR_ARGUMENT, "not waiting");
    OK(breaker_call_report(call, BREAKER_OUTCOME_SUCCESS, NONE, &step));
    CHECK(step.result.status == BREAKER_OK && snapshot_of(breaker).in_flight == 0);
    breaker_call_free(call);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void retries_are_checked(void) {
    breaker_t *breaker = breaker_of(OPTIONS("retries", "1", "retry_delay", "0ms"), NULL);
    breaker_result_t result;
    breaker_call_t *call;
    breaker_step_t step;
    GIVES(breaker_execute_with_retries(breaker, NULL, NONE, BREAKER_NONE, fail, NULL, NULL, &result), BREAKER_FAILED);
    CHECK(result.attempts == 2);
    const int64_t wrong[] = {-2, 1000000001, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < COUNT(wrong); i++) {
        REFUSES(breaker_execute_with_retries(breaker, NULL, NONE, wrong[i], must_not_run, NULL, NULL, NULL), BREAKER_ERROR_CONFIG, "retries");
        REFUSES(breaker_call_begin_with_retries(breaker, NULL, NONE, wrong[i], 0, &call, &step), BREAKER_ERROR_CONFIG, "retries");
        CHECK(call == NULL);
    }
    REFUSES(breaker_call_begin(breaker, NULL, NONE, BREAKER_FLAG_HEDGES, &call, &step), BREAKER_ERROR_ARGUMENT, "flags");
    breaker_free(breaker);

    breaker = breaker_of(with_binding(OPTIONS(NULL), (breaker_binding_t){0}), NULL);
    const double numbers[] = {-1, 0.5, 1e300};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        breaker_input_t input = INPUT(CALL, .time_ms = NONE, .flags = BREAKER_FLAG_RETRIES, .retries = numbers[i]);
        REFUSES(drive_new(breaker, NULL, NULL, input), BREAKER_ERROR_CONFIG, "retries");
    }
    CHECK(snapshot_of(breaker).in_flight == 0);
    breaker_free(breaker);
}

static void a_call_that_leaves_the_lane_keeps_its_retries(void) {
    breaker_t *breaker = breaker_of(OPTIONS("retry_delay", "0ms"), NULL);
    breaker_result_t result;
    OK(breaker_execute(breaker, succeed, NULL, NULL, NULL));
    GIVES(breaker_execute_with_retries(breaker, NULL, NONE, 2, fail, NULL, NULL, &result), BREAKER_FAILED);
    CHECK(result.attempts == 3);
    breaker_free(breaker);
}

static void only_a_task_that_asks_is_hedged(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = breaker_of(with_binding(OPTIONS("hedge_after", "100ms", "timeout", "1s"), (breaker_binding_t){0}), clock);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    OK(breaker_clock_advance(clock, 5000));
    OK(drive(&worker, PLAIN(CALL)));
    CHECK(worker.last.values[BREAKER_AT_RUN_RESUME_AT] == NONE);
    OK(drive(&worker, REPORT(BREAKER_OUTCOME_SUCCESS)));

    OK(drive(&worker, INPUT(CALL, .time_ms = NONE, .flags = BREAKER_FLAG_HEDGES)));
    CHECK(worker.last.values[BREAKER_AT_RUN_RESUME_AT] == 100);
    OK(breaker_clock_advance(clock, 100));
    OK(drive(&worker, PLAIN(RESUME)));
    CHECK(worker.last.attempt == 2 && worker.last.values[BREAKER_AT_RUN_UNTIL] == 1000);

    /* A pause excuses the older attempt too. */
    OK(breaker_clock_advance(clock, 900));
    OK(drive(&worker, INPUT(REPORT, .attempt = 1, .outcome = BREAKER_OUTCOME_TIMED_OUT, .pause_ms = 900)));
    CHECK(worker.last.attempt == 2 && snapshot_of(breaker).ignored == 1 && snapshot_of(breaker).timeouts == 0);
    breaker_task_free(worker.task);
    CHECK(snapshot_of(breaker).in_flight == 0);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void count_runs(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)reply;
    if (instruction->kind == BREAKER_INSTRUCTION_RUN) {
        CHECK(instruction->detail == BREAKER_INJECTION_FAILURE && strstr(text_of(worker, instruction->message), "as inject_failure_rate asks"));
        ++*(int *)worker->context;
    }
}

/* A dry run's rejection comes first, with texts so long that the run's message has to wait for the next output. */
static void an_injected_run_comes_once_with_its_whole_message(void) {
    char name[101] = {0};
    memset(name, '\n', sizeof name - 1);
    breaker_options_t *options = OPTIONS("inject_failure_rate", "100%", "mode", "dry_run");
    breaker_t *breaker;
    OK(breaker_create(name, with_binding(options, (breaker_binding_t){.kinds = BREAKER_EVENT_REJECTED}), &breaker));
    breaker_options_free(options);
    OK(drive_new(breaker, NULL, NULL, PLAIN(TRIP)));
    int runs = 0;
    OK(drive_new(breaker, count_runs, &runs, PLAIN(CALL)));
    CHECK(runs == 1);
    breaker_free(breaker);
}

static void a_snapshot_names_the_rule_and_fits_any_size(void) {
    breaker_t *breaker = breaker_of(NULL, NULL);
    breaker_snapshot_t now = snapshot_of(breaker);
    CHECK(now.rule == BREAKER_RULE_NONE && now.concurrency_limit == -1);
    CHECK(now.usual_failure_rate == NONE && now.usual_duration_ms == NONE && now.overdue_after_ms == NONE);
    OK(breaker_trip(breaker, NONE));
    CHECK(strcmp(breaker_rule_name(snapshot_of(breaker).rule), "trip") == 0);
    CHECK(strcmp(breaker_rule_name(BREAKER_RULE_NONE), "none") == 0 && strcmp(breaker_rule_name(INT32_MAX), "unknown") == 0);

    struct { breaker_snapshot_t known; uint64_t later; } longer = {{.size = sizeof longer}, 7};
    OK(breaker_snapshot_read(breaker, &longer.known));
    CHECK(longer.known.size == sizeof longer.known && longer.later == 7);
    now = (breaker_snapshot_t){.size = offsetof(breaker_snapshot_t, hedges), .hedges = 7};
    OK(breaker_snapshot_read(breaker, &now));
    CHECK(now.state == BREAKER_STATE_OPEN && now.hedges == 7);
    now.size--;
    REFUSES(breaker_snapshot_read(breaker, &now), BREAKER_ERROR_ARGUMENT, "sizeof");
    breaker_free(breaker);
}

int main(void) {
    an_injected_failure_is_marked();
    a_result_is_marked_only_if_the_target_did_not_run();
    a_call_in_its_injected_delay_is_waiting();
    retries_are_checked();
    a_call_that_leaves_the_lane_keeps_its_retries();
    only_a_task_that_asks_is_hedged();
    an_injected_run_comes_once_with_its_whole_message();
    a_snapshot_names_the_rule_and_fits_any_size();
    puts("injected trouble, hedges and a call's own retries work");
}
