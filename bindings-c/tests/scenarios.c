/* Replays scenario files, whose format is in tests/scenarios/README.md. Usage: scenarios FILE...
 *
 * Each case goes through tasks, and again through the other functions if those can express it. They know no error
 * values, so there the log is compared without its errors.
 */
#include "scenario_binding.h"
#include <ctype.h>

static double milliseconds(const json_t *value) {
    static const struct { const char *name; double ms; } units[] = {{"ms", 1}, {"s", 1e3}, {"min", 6e4}, {"h", 3.6e6}, {"d", 8.64e7}};
    if (!json_is_string(value)) {
        return json_is_number(value) ? json_number_value(value) : BREAKER_NONE;
    }
    char *unit;
    double number = strtod(json_string_value(value), &unit);
    for (size_t i = 0; i < COUNT(units); i++) {
        if (is(unit, units[i].name)) {
            return number * units[i].ms;
        }
    }
    expect(false, "unit");
    return 0;
}

static breaker_options_t *options_from(json_t *table) {
    breaker_options_t *options = OPTIONS(NULL);
    const char *key;
    json_t *value;
    json_object_foreach(table, key, value) {
        char *printed = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        OK(breaker_options_set(options, key, json_is_string(value) ? json_string_value(value) : printed));
        free(printed);
    }
    return options;
}

static named_t *named(const char *name) {
    for (size_t i = 0; i < run.count; i++) {
        if (is(name, run.named[i].name)) {
            return &run.named[i];
        }
    }
    CHECK(run.count < MAX_NAMES);
    run.named[run.count].name = name;
    return &run.named[run.count++];
}

static breaker_outcome_t outcome_of(const char *entry) {
    return is(entry, "success") ? BREAKER_OUTCOME_SUCCESS : is(entry, "ignore") ? BREAKER_OUTCOME_IGNORED : BREAKER_OUTCOME_FAILURE;
}

static bool start(breaker_permit_t *permit, breaker_result_t *rejection) {
    if (run.form != TASKS) {
        return breaker_permit_start(run.breaker, permit, rejection) == BREAKER_OK;
    }
    errors_t errors = {0};
    worker_t worker;
    worker_init(&worker, UINT64_MAX, run.breaker, perform, &errors);
    OK(drive(&worker, PLAIN(START)));
    breaker_task_free(worker.task);
    *permit = worker.permit;
    *rejection = errors.rejection;
    return worker.last.kind == BREAKER_INSTRUCTION_PERMIT;
}

static void settle(breaker_permit_t *permit, const char *outcome) {
    double asked = milliseconds(field("retry_after"));
    breaker_input_t input = INPUT(SETTLE, .permit = permit, .outcome = outcome_of(outcome), .time_ms = asked);
    breaker_status_t status = run.form == TASKS        ? control(input, is(outcome, "failure") ? "1" : "")
                              : is(outcome, "success") ? breaker_permit_success(run.breaker, permit)
                              : is(outcome, "failure") ? breaker_permit_failure(run.breaker, permit, asked)
                                                       : breaker_permit_ignore(run.breaker, permit);
    expect(status == BREAKER_OK || status == BREAKER_ERROR_SETTLED, "status");
}

static void reset(void) { OK(run.form == TASKS ? control(PLAIN(RESET), "") : breaker_reset(run.breaker)); }

static void catch_up(void) { OK(run.form == TASKS ? control(PLAIN(READ), "") : BREAKER_OK); }

static double asked_wait(const named_t *call) { return milliseconds(json_object_get(call->script, "retry_after")); }

/* Notes the start of an attempt, and returns its entry in the script. */
static const char *enter(named_t *call) {
    json_t *attempts = json_object_get(call->script, "attempts");
    size_t index = json_array_size(call->began), last = json_array_size(attempts) - 1;
    json_array_append_new(call->began, json_integer((json_int_t)time_of(run.clock)));
    return json_string_value(json_array_get(attempts, index < last ? index : last));
}

static void call_inside(void *outcome) {
    breaker_status_t status = breaker_execute(run.breaker, succeed, NULL, NULL, NULL);
    *(breaker_outcome_t *)outcome = status == BREAKER_OK ? BREAKER_OUTCOME_SUCCESS : BREAKER_OUTCOME_REFUSED;
}

static breaker_outcome_t call_nested(const named_t *call) {
    breaker_outcome_t outcome = BREAKER_OUTCOME_REFUSED;
    if (run.form == BLOCKING) {
        call_inside(&outcome);
    } else if (run.form == STEPS) {
        OK(breaker_call_within(call->call, call_inside, &outcome));
    } else {
        worker_t inner;
        worker_init(&inner, UINT64_MAX, run.breaker, perform, &(errors_t){0});
        OK(drive(&inner, INPUT(CALL, .time_ms = BREAKER_NONE, .probe = call->worker.last.values[BREAKER_AT_RUN_PROBE])));
        if (inner.last.kind == BREAKER_INSTRUCTION_RUN) {
            OK(drive(&inner, REPORT(outcome = BREAKER_OUTCOME_SUCCESS)));
        }
        breaker_task_free(inner.task);
    }
    return outcome;
}

/* Does what an entry of the script says. A rejection is only an outcome and a wait here, so `refused` needs no breaker. */
static breaker_outcome_t act(const named_t *call, const char *entry) {
    if (is(entry, "late_failure")) {
        OK(breaker_clock_advance(run.clock, milliseconds(json_object_get(call->script, "timeout"))));
    }
    return is(entry, "nested") ? call_nested(call) : is(entry, "refused") ? BREAKER_OUTCOME_REFUSED : outcome_of(entry);
}

static breaker_outcome_t scripted_target(void *call, breaker_attempt_t *attempt) {
    attempt->retry_after_ms = asked_wait(call);
    return act(call, enter(call));
}

static breaker_status_t run_fallback(void *context, const breaker_result_t *result) {
    named_t *call = context;
    const breaker_instruction_t *last = &call->worker.last;
    const char *error = error_of(&call->errors, last);
    (void)result;
    write_line(NULL, "run_fallback", NULL, error);
    call->fell_back = !is(json_string_value(json_object_get(call->script, "fallback")), "rethrows");
    if (call->fell_back && last->values[BREAKER_AT_FALLBACK_LOG_ERROR] == 1) {
        write_line(NULL, "log_error", NULL, error);
    }
    return BREAKER_OK;
}

static void wake(void *call) { ((named_t *)call)->woken = true; }

static void end(named_t *call) {
    call->pending = false;
    call->done = true;
    call->ended = time_of(run.clock);
}

/* `error` names the attempt's error, unless that goes by the order in which the attempt entered the target. */
static void report(named_t *call, uint32_t attempt, breaker_outcome_t outcome, const char *error) {
    CHECK(attempt < MAX_ATTEMPTS);
    call->reported = attempt;
    if (error) {
        strcpy(call->errors.reported[attempt], error);
    } else {
        sprintf(call->errors.reported[attempt], "%u", (uint32_t)call->attempts[attempt].entered);
    }
    if (run.form == TASKS) {
        drive_call(call, INPUT(REPORT, .attempt = attempt, .outcome = outcome, .time_ms = asked_wait(call)));
    } else {
        call->errors.cancelled[attempt] |= outcome == BREAKER_OUTCOME_TIMED_OUT || outcome == BREAKER_OUTCOME_CANCELLED;
        OK(breaker_call_report(call->call, outcome, asked_wait(call), &call->step));
    }
}

static void finish(named_t *call, uint32_t attempt, const char *entry) {
    call->attempts[attempt].hangs = false;
    report(call, attempt, act(call, entry), is(entry, "bad_value") ? entry : NULL);
}

/* The library's number for the attempt that entered the target in this place, or 0. */
static uint32_t number_of(const named_t *call, size_t entered) {
    uint32_t number = MAX_ATTEMPTS - 1;
    while (number > 0 && call->attempts[number].entered != entered) {
        number--;
    }
    return entered ? number : 0;
}

static double time_after(double length) { return length < 0 ? 1e300 : time_of(run.clock) + length; }

/* Acts on the call's latest step, until it hangs, waits or ends. */
static void follow(named_t *call) {
    while (call->step.action == BREAKER_ACTION_RUN && !call->attempts[call->step.result.attempts].hangs) {
        uint32_t number = call->step.result.attempts;
        breaker_injection_t injection = run.form == TASKS ? call->worker.last.detail : BREAKER_INJECTION_NONE;
        if (injection == BREAKER_INJECTION_FAILURE) {
            report(call, number, BREAKER_OUTCOME_FAILURE, "injected");
        } else if (injection == BREAKER_INJECTION_TIMEOUT) {
            report(call, number, BREAKER_OUTCOME_TIMED_OUT, "timeout");
        } else {
            const char *entry = enter(call);
            call->attempts[number] = (attempt_t){json_array_size(call->began), time_after(call->step.time_ms), true};
            if (!is(entry, "hang")) {
                finish(call, number, entry);
            }
        }
    }
    double hedge_after = run.form == TASKS ? call->worker.last.values[BREAKER_AT_RUN_RESUME_AT] : BREAKER_NONE;
    call->due = time_after(call->step.action == BREAKER_ACTION_RUN ? hedge_after : call->step.time_ms);
    if (call->step.action == BREAKER_ACTION_DONE) {
        if (call->step.result.flags & BREAKER_FLAG_FALLBACK) {
            run_fallback(call, NULL);
        }
        end(call);
    }
}

/* The first attempt that still hangs and is out of time, or 0. */
static uint32_t overdue(const named_t *call) {
    for (uint32_t number = 1; number < MAX_ATTEMPTS; number++) {
        if (call->attempts[number].hangs && !call->errors.cancelled[number] && call->attempts[number].due <= time_of(run.clock)) {
            return number;
        }
    }
    return 0;
}

/* One turn of an event loop: fires what is due or woken, until nothing is. */
static void turn(void) {
    for (size_t i = 0; i < run.count;) {
        named_t *call = &run.named[i++];
        bool running = call->step.action == BREAKER_ACTION_RUN;
        if (!call->pending || (!overdue(call) && call->due > time_of(run.clock) && (running || !call->woken))) {
            continue;
        }
        call->woken = false;
        if (overdue(call)) {
            report(call, overdue(call), BREAKER_OUTCOME_TIMED_OUT, "timeout");
        } else if (run.form == TASKS) {
            drive_call(call, PLAIN(RESUME));
        } else {
            OK(breaker_call_resume(call->call, &call->step));
        }
        follow(call);
        i = 0;
    }
}

static void execute(named_t *call) {
    double timeout = milliseconds(field("timeout"));
    bool has_fallback = field("fallback") && !json_is_false(field("fallback"));
    uint32_t flags = has_fallback ? BREAKER_FLAG_FALLBACK : BREAKER_FLAG_RETURNING;
    int64_t retries = field("retries") ? json_integer_value(field("retries")) : -1;
    const char *command = call->errors.command = text("command");
    call->script = run.step;
    call->began = json_array();
    call->pending = true;
    if (run.form == BLOCKING) {
        breaker_fallback_fn fallback = has_fallback ? run_fallback : NULL;
        breaker_result_t *result = &call->step.result;
        CHECK((retries < 0 ? breaker_command_execute(run.breaker, command, timeout, scripted_target, fallback, call, result)
                           : breaker_execute_with_retries(run.breaker, command, timeout, retries, scripted_target, fallback, call, result)) >= 0);
        end(call);
        return;
    }
    if (run.form == TASKS) {
        worker_init(&call->worker, (uint64_t)(call - run.named) + 1, run.breaker, perform, &call->errors);
        flags |= BREAKER_FLAG_HEDGES | (retries < 0 ? 0 : BREAKER_FLAG_RETRIES);
        drive_call(call, INPUT(CALL, .text = command, .time_ms = timeout, .flags = flags, .retries = (double)retries));
    } else {
        OK(retries < 0 ? breaker_call_begin(run.breaker, command, timeout, flags, &call->call, &call->step)
                       : breaker_call_begin_with_retries(run.breaker, command, timeout, retries, flags, &call->call, &call->step));
        OK(breaker_call_watch(call->call, wake, NULL, call));
    }
    follow(call);
}

typedef struct {
    const breaker_t *breaker;
    size_t depth;
} nest_t;

static breaker_outcome_t nest(void *context, breaker_attempt_t *attempt) {
    nest_t *outer = context, inner = {outer->breaker, outer->depth + 1};
    json_t *timeout = json_array_get(field("nested"), outer->depth);
    if (!timeout) {
        expect(attempt->remaining_ms == milliseconds(field("remaining")), "time remaining");
    } else if (json_is_null(timeout)) {
        OK(breaker_execute(outer->breaker, nest, NULL, &inner, NULL));
    } else {
        OK(breaker_command_execute(outer->breaker, NULL, milliseconds(timeout), nest, NULL, &inner, NULL));
    }
    return BREAKER_OUTCOME_SUCCESS;
}

/* Tasks run no targets, so this step has a breaker of its own in every form. */
static void nest_calls(void) {
    breaker_t *breaker = breaker_of(options_from(json_object_get(run.scenario, "options")), run.clock);
    nest(&(nest_t){breaker, 0}, NULL);
    breaker_free(breaker);
}

static void hear_event(void *listener, const breaker_event_t *event) { hear(listener, event->kind, event->command, NULL); }

static void add_listener(listener_t listener) {
    CHECK(run.listener_count < MAX_LISTENERS);
    listener_t *added = &run.listeners[run.listener_count++];
    *added = listener;
    uint32_t all = 0;
    for (size_t i = 0; i < run.listener_count; i++) {
        all |= run.listeners[i].kinds;
    }
    OK(run.form == TASKS ? breaker_events_hear(run.breaker, all) : breaker_events_subscribe(run.breaker, listener.kinds, hear_event, NULL, added, NULL));
}

static uint32_t kinds_of(json_t *names) {
    uint32_t kinds = 0, kind;
    size_t index;
    json_t *name;
    json_array_foreach(names, index, name) {
        for (kind = 1; kind && !is(json_string_value(name), breaker_event_name(kind)); kind <<= 1) {
        }
        expect(kind, "kind of event");
        kinds |= kind;
    }
    return kinds;
}

static void compare_log(void) {
    size_t index;
    json_t *line;
    expect(json_array_size(field("log")) == json_array_size(run.log), "log");
    json_array_foreach(field("log"), index, line) {
        const char *wanted = json_string_value(line), *written = json_string_value(json_array_get(run.log, index));
        const char *error = run.form == TASKS ? NULL : strstr(wanted, " error=");
        size_t length = error ? (size_t)(error - wanted) : strlen(wanted);
        expect(strlen(written) == length && strncmp(wanted, written, length) == 0, "log");
    }
    json_array_clear(run.log);
}

static bool is_hedged(json_t *scenario) { return json_object_get(json_object_get(scenario, "options"), "hedge_after"); }

static void compare_call(const named_t *call) {
    const breaker_result_t *result = &call->step.result;
    const char *status = !call->done ? "pending" : call->fell_back ? "fallback" : breaker_status_name(result->status);
    expect(!field("status") || is(text("status"), status), "status");
    expect(!field("began") || json_equal(field("began"), call->began), "began");
    expect(!field("ended") || (call->done && milliseconds(field("ended")) == call->ended), "ended");
    expect(!field("reason") || is(text("reason"), breaker_reason_name(result->reason)), "reason");
    bool injected = result->flags & BREAKER_FLAG_INJECTED;
    size_t last = is_hedged(run.scenario) ? call->attempts[call->reported].entered : result->attempts;
    expect(!field("error") || (injected ? is(text("error"), "injected") : json_integer_value(field("error")) == (json_int_t)last), "error");
    json_t *stopped = json_array();
    for (size_t entered = 1; entered <= json_array_size(call->began); entered++) {
        uint32_t number = number_of(call, entered);
        if (call->attempts[number].hangs && call->errors.cancelled[number]) {
            json_array_append_new(stopped, json_integer((json_int_t)entered));
        }
    }
    expect(!field("stopped") || json_equal(field("stopped"), stopped), "stopped");
    json_decref(stopped);
}

static json_t *optional(double number) { return number < 0 ? json_null() : json_real(number); }

static void compare_snapshot(json_t *expected) {
    catch_up();
    breaker_snapshot_t now = snapshot_of(run.breaker);
    json_t *actual = json_pack("{ss}", "state", breaker_state_name(now.state)), *value;
#define ADD(count) json_object_set_new(actual, #count, json_integer((json_int_t)now.count))
    ADD(in_flight), ADD(queued), ADD(consecutive_failures), ADD(window_calls), ADD(window_failures), ADD(window_slow);
    ADD(successes), ADD(failures), ADD(timeouts), ADD(ignored), ADD(rejected), ADD(retries), ADD(fallbacks);
    ADD(hedges), ADD(injected_failures), ADD(injected_delays);
    json_object_set_new(actual, "rule", now.rule == BREAKER_RULE_NONE ? json_null() : json_string(breaker_rule_name(now.rule)));
    json_object_set_new(actual, "concurrency_limit", optional((double)now.concurrency_limit));
    json_object_set_new(actual, "usual_failure_rate", optional(now.usual_failure_rate));
    json_object_set_new(actual, "usual_duration", optional(now.usual_duration_ms));
    json_object_set_new(actual, "overdue_after", optional(now.overdue_after_ms));
    json_object_set_new(actual, "retry_after", now.retry_after_ms < 0 ? json_null() : json_integer((json_int_t)now.retry_after_ms));
    const char *key;
    json_object_foreach(expected, key, value) {
        json_t *read = json_object_get(actual, key);
        expect(json_is_real(read) && json_is_number(value) ? json_real_value(read) == json_number_value(value) : json_equal(value, read), key);
    }
    json_decref(actual);
}

static void take_step(void) {
    breaker_permit_t permit;
    breaker_result_t rejection;
    const char *outcome = field("success") ? "success" : field("failure") ? "failure" : "ignore";
    has_only(run.step, " at jump start success failure ignore call times rejected retry_after state events snapshot configure reset trip"
                       " execute attempts timeout retries fallback command finish attempt with cancel expect status began ended reason error stopped"
                       " listen as then log record_fallback nested remaining ");
    if (field("at")) {
        bool ticking = false;
        for (size_t i = 0; i < run.count; i++) {
            ticking |= run.named[i].pending;
        }
        for (double left; (left = milliseconds(field("at")) - time_of(run.clock)) > 0; turn()) {
            OK(breaker_clock_advance(run.clock, ticking && left > TICK_MS ? TICK_MS : left));
        }
    } else if (field("jump")) {
        OK(breaker_clock_advance(run.clock, milliseconds(field("jump"))));
    } else if (field("start")) {
        expect(start(&named(text("start"))->permit, &rejection), "admission");
    } else if (field(outcome)) {
        settle(&named(text(outcome))->permit, outcome);
    } else if (field("call")) {
        expect(start(&permit, &rejection), "admission");
        settle(&permit, text("call"));
    } else if (field("rejected")) {
        expect(!start(&permit, &rejection), "admission");
        expect(is(text("rejected"), breaker_reason_name(rejection.reason)), "reason");
        expect(!field("retry_after") || milliseconds(field("retry_after")) == rejection.retry_after_ms, "retry_after");
    } else if (field("state")) {
        breaker_state_t state;
        catch_up();
        OK(breaker_state_read(run.breaker, &state));
        expect(is(text("state"), breaker_state_name(state)), "state");
    } else if (field("events")) {
        expect(json_equal(field("events"), run.events), "events");
        json_array_clear(run.events);
    } else if (field("snapshot")) {
        compare_snapshot(field("snapshot"));
    } else if (field("configure")) {
        breaker_options_t *options = options_from(field("configure"));
        OK(breaker_configure(run.breaker, options));
        breaker_options_free(options);
    } else if (field("reset")) {
        reset();
    } else if (field("trip")) {
        double period = milliseconds(field("trip"));
        OK(run.form == TASKS ? control(INPUT(TRIP, .time_ms = period), "") : breaker_trip(run.breaker, period));
    } else if (field("record_fallback")) {
        OK(run.form == TASKS ? control(PLAIN(FALLBACK), "1") : breaker_fallback_record(run.breaker));
    } else if (field("listen")) {
        expect(!field("then") || is(text("then"), "reset"), "then");
        add_listener((listener_t){kinds_of(field("listen")), text("as"), field("then") != NULL});
    } else if (field("log")) {
        compare_log();
    } else if (field("nested")) {
        nest_calls();
    } else if (field("execute")) {
        execute(named(text("execute")));
    } else if (field("finish")) {
        named_t *call = named(text("finish"));
        size_t entered = field("attempt") ? (size_t)json_integer_value(field("attempt")) : json_array_size(call->began);
        finish(call, number_of(call, entered), text("with"));
        follow(call);
    } else if (field("cancel")) {
        named_t *call = named(text("cancel"));
        report(call, number_of(call, json_array_size(call->began)), BREAKER_OUTCOME_CANCELLED, "cancellation");
        follow(call);
    } else if (field("expect")) {
        compare_call(named(text("expect")));
    } else {
        expect(false, "kind of step");
    }
    turn();
}

static void do_job(void *context, const breaker_storage_job_t *job) {
    (void)context;
    int64_t last = store(job->action, job->at_ms);
    OK(breaker_storage_reply(job, NULL, run.stored, run.stored_count, last));
}

static void replay(json_t *scenario, form_t form) {
    memset(&run, 0, sizeof run);
    run.name = json_string_value(json_object_get(scenario, "name"));
    run.scenario = run.step = scenario;
    run.form = form;
    has_only(scenario, " name options steps sync monitor storage custom_state ");
    has_only(json_object_get(scenario, "custom_state"), " opens_after reads_breaker throws ");
    run.events = json_array();
    run.log = json_array();
    run.clock = manual_clock();
    breaker_options_t *options = options_from(json_object_get(scenario, "options"));
    if (form == TASKS) {
        with_binding(options, binding_for(scenario));
    } else if (json_object_get(scenario, "storage")) {
        OK(breaker_options_set_storage(options, do_job, NULL, NULL));
    }
    run.breaker = breaker_of(options, run.clock);
    add_listener((listener_t){.kinds = BREAKER_EVENT_OPENED | BREAKER_EVENT_HALF_OPENED | BREAKER_EVENT_CLOSED});

    size_t index;
    json_array_foreach(json_object_get(scenario, "steps"), index, run.step) {
        for (json_int_t times = field("times") ? json_integer_value(field("times")) : 1; times > 0; times--) {
            take_step();
        }
    }

    for (size_t i = 0; i < run.count; i++) {
        breaker_call_free(run.named[i].call);
        breaker_task_free(run.named[i].worker.task);
        json_decref(run.named[i].began);
    }
    breaker_free(run.breaker);
    breaker_clock_free(run.clock);
    json_decref(run.events);
    json_decref(run.log);
    run.log = NULL;
}

static void replay_each_way(json_t *scenario) {
    replay(scenario, TASKS);
    if (json_object_get(scenario, "monitor") || json_object_get(scenario, "custom_state") || is_hedged(scenario)) {
        return;
    }
    replay(scenario, STEPS);
    if (json_is_true(json_object_get(scenario, "sync"))) {
        replay(scenario, BLOCKING);
    }
}

static char *folded(const char *from) {
    char *copy = calloc(strlen(from) + 1, 1);
    for (char *to = copy; *from; from++) {
        if (*from != '_' && *from != '-') {
            *to++ = (char)tolower((unsigned char)*from);
        }
    }
    return copy;
}

static void refuse(json_t *scenario) {
    run.name = "invalid options";
    run.step = scenario;
    breaker_options_t *options = options_from(field("options"));
    breaker_t *breaker;
    expect(breaker_create("test", options, &breaker) == BREAKER_ERROR_CONFIG, "status");
    size_t index;
    json_t *mention;
    json_array_foreach(field("mentions"), index, mention) {
        char *message = folded(breaker_error_message()), *part = folded(json_string_value(mention));
        expect(strstr(message, part), breaker_error_message());
        free(message);
        free(part);
    }
    breaker_options_free(options);
}

int main(int argc, char **argv) {
    size_t passed = 0, index;
    for (int i = 1; i < argc; i++) {
        json_t *file = json_load_file(argv[i], 0, NULL), *scenario;
        CHECK(json_array_size(file) > 0);
        json_array_foreach(file, index, scenario) {
            if (json_object_get(scenario, "mentions")) {
                refuse(scenario);
            } else {
                replay_each_way(scenario);
            }
            passed++;
        }
        json_decref(file);
    }
    printf("%zu scenarios passed\n", passed);
    return passed == 0;
}
