/* The scenario runner as a binding: listeners, a monitor, a custom state and a storage, all served through tasks. */
#ifndef SCENARIO_BINDING_H
#define SCENARIO_BINDING_H

#include "scenario.h"

static const char *const MONITOR_METHODS[] = {"log_success", "log_failure", "log_opened", "log_closed", "log_error"};
static const char *const STATE_METHODS[] = {"is_opened",     "can_perform_health_check", "get_summary",   "state_reset",   "track_start",
                                            "track_success", "track_failure",            "track_ignored", "track_fallback"};

static void perform(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply);

/* `error` is the name of the error that the input is about, or "". */
static breaker_status_t control(breaker_input_t input, const char *error) {
    errors_t errors = {0};
    strcpy(errors.reported[0], error);
    strcpy(errors.reported[1], error);
    return drive_new(run.breaker, perform, &errors, input);
}

static const char *error_of(const errors_t *errors, const breaker_instruction_t *instruction) {
    CHECK(instruction->attempt < MAX_ATTEMPTS);
    return instruction->error == BREAKER_ERROR_SOURCE_REPORTED ? errors->reported[instruction->attempt]
           : instruction->error == BREAKER_ERROR_SOURCE_MADE   ? errors->made
                                                               : NULL;
}

static void read_own_breaker(void) {
    breaker_state_t state;
    char *summary;
    OK(control(PLAIN(READ), ""));
    OK(breaker_state_read(run.breaker, &state));
    CHECK(snapshot_of(run.breaker).state == state);
    OK(control(PLAIN(SUMMARY), ""));
    OK(breaker_summary_read(run.breaker, &summary));
    breaker_text_free(summary);
}

static breaker_answer_t call_state(int32_t method, const char *error) {
    json_t *state = json_object_get(run.scenario, "custom_state");
    expect(run.state_locked, "lock of the state");
    if (json_is_true(json_object_get(state, "reads_breaker"))) {
        read_own_breaker();
    }
    if (is(json_string_value(json_object_get(state, "throws")), STATE_METHODS[method])) {
        return BREAKER_ANSWER_FAILED;
    }
    if (method >= BREAKER_STATE_METHOD_RESET) {
        write_line(NULL, STATE_METHODS[method], NULL, error);
    }
    run.state_failures = method == BREAKER_STATE_METHOD_RESET ? 0 : run.state_failures + (method == BREAKER_STATE_METHOD_TRACK_FAILURE);
    bool opened = run.state_failures >= json_integer_value(json_object_get(state, "opens_after"));
    return method == BREAKER_STATE_METHOD_IS_OPENED && opened ? BREAKER_ANSWER_YES : BREAKER_ANSWER_NO;
}

static void perform(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    errors_t *errors = worker->context;
    const char *error = error_of(errors, instruction);
    switch (instruction->kind) {
    case BREAKER_INSTRUCTION_WAKE: run.named[instruction->id - 1].woken = true; break;
    case BREAKER_INSTRUCTION_EVENT: {
        bool own = instruction->command_source == BREAKER_COMMAND_SOURCE_OWN;
        const char *command = own ? errors->command : text_of(worker, instruction->command);
        expect(!run.state_locked, "lock of the state");
        for (size_t i = 0; i < run.listener_count; i++) {
            if (run.listeners[i].kinds >> instruction->detail & 1) {
                hear(&run.listeners[i], 1u << instruction->detail, command, error);
            }
        }
        break;
    }
    case BREAKER_INSTRUCTION_MONITOR: write_line(NULL, MONITOR_METHODS[instruction->detail], NULL, error); break;
    case BREAKER_INSTRUCTION_LOCK_STATE:
        reply->answer = run.state_locked ? BREAKER_ANSWER_NO : BREAKER_ANSWER_YES;
        run.state_locked = true;
        break;
    case BREAKER_INSTRUCTION_UNLOCK_STATE: run.state_locked = false; break;
    case BREAKER_INSTRUCTION_TELL_STATE: call_state(instruction->detail, error); break;
    case BREAKER_INSTRUCTION_ASK_STATE: reply->answer = call_state(instruction->detail, error); break;
    case BREAKER_INSTRUCTION_STORAGE:
        reply->last_ms = store(instruction->detail, (uint64_t)instruction->values[BREAKER_AT_STORAGE_AT]);
        reply->failures_ms = run.stored;
        reply->failure_count = run.stored_count;
        break;
    case BREAKER_INSTRUCTION_MAKE_REJECTION:
        errors->made = "rejection";
        errors->rejection.reason = instruction->detail;
        errors->rejection.retry_after_ms = instruction->values[BREAKER_AT_MAKE_REJECTION_RETRY_AFTER];
        break;
    case BREAKER_INSTRUCTION_CANCEL: errors->cancelled[instruction->attempt] = true; break;
    case BREAKER_INSTRUCTION_MAKE_TIMEOUT: errors->made = "timeout"; break;
    }
}

static void notice(void *context, const breaker_notice_t *told) {
    (void)context;
    if (told->woken) {
        run.named[told->woken - 1].woken = true;
    } else {
        OK(control(PLAIN(DELIVER), ""));
    }
}

static breaker_binding_t binding_for(json_t *scenario) {
    return (breaker_binding_t){.monitor_methods = json_object_get(scenario, "monitor") ? UINT32_MAX : 0,
                               .flags = (json_object_get(scenario, "custom_state") ? BREAKER_FLAG_STATE : 0) |
                                        (json_object_get(scenario, "storage") ? BREAKER_FLAG_STORAGE : 0),
                               .notify = notice};
}

/* Drives a call's task, and describes where it stopped as the breaker_call_ functions would. */
static void drive_call(named_t *call, breaker_input_t input) {
    OK(drive(&call->worker, input));
    const breaker_instruction_t *last = &call->worker.last;
    bool runs = last->kind == BREAKER_INSTRUCTION_RUN, waits = last->kind == BREAKER_INSTRUCTION_WAIT;
    call->step.action = runs ? BREAKER_ACTION_RUN : waits ? BREAKER_ACTION_WAIT : BREAKER_ACTION_DONE;
    call->step.time_ms = last->values[runs ? BREAKER_AT_RUN_UNTIL : BREAKER_AT_WAIT_UNTIL];
    call->step.result = call->errors.rejection;
    call->step.result.status = last->detail;
    call->step.result.attempts = last->attempt;
    call->step.result.flags = last->kind == BREAKER_INSTRUCTION_FALLBACK ? BREAKER_FLAG_FALLBACK : 0;
    call->step.result.flags |= is(call->errors.reported[call->reported], "injected") ? BREAKER_FLAG_INJECTED : 0;
}

#endif
