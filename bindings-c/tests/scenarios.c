/* Replays scenario files, whose format is in tests/scenarios/README.md. Usage: scenarios FILE... */
#include "check.h"
#include <ctype.h>
#include <jansson.h>

enum { MAX_NAMES = 64, TICK_MS = 10 };

/* A permit or a whole call, under the name that the scenario gave it. */
typedef struct {
    const char *name;
    breaker_permit_t permit;
    json_t *script, *began;
    breaker_call_t *call;
    breaker_step_t step;
    double due, ended;
    bool woken, done, fell_back;
} named_t;

static struct {
    const char *name;
    json_t *step, *events;
    breaker_clock_t *clock;
    breaker_t *breaker;
    bool blocking;
    named_t named[MAX_NAMES];
    size_t count;
} run;

static void expect(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s: wrong %s at %s\n", run.name, what, json_dumps(run.step, 0));
        _Exit(1);
    }
}

static json_t *field(const char *key) { return json_object_get(run.step, key); }

static const char *text(const char *key) { return json_string_value(field(key)); }

static bool is(const char *left, const char *right) { return left && strcmp(left, right) == 0; }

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

static void settle(breaker_permit_t *permit, const char *outcome) {
    breaker_status_t status = is(outcome, "success")   ? breaker_permit_success(run.breaker, permit)
                              : is(outcome, "failure") ? breaker_permit_failure(run.breaker, permit, milliseconds(field("retry_after")))
                                                       : breaker_permit_ignore(run.breaker, permit);
    expect(status == BREAKER_OK || status == BREAKER_ERROR_SETTLED, "status");
}

static breaker_outcome_t outcome_of(const char *entry) {
    return is(entry, "success") ? BREAKER_OUTCOME_SUCCESS : is(entry, "ignore") ? BREAKER_OUTCOME_IGNORED : BREAKER_OUTCOME_FAILURE;
}

static double asked_wait(const named_t *call) { return milliseconds(json_object_get(call->script, "retry_after")); }

static bool has_fallback(const named_t *call) { return json_is_true(json_object_get(call->script, "fallback")); }

/* Notes the start of an attempt, and returns its entry in the script. */
static const char *enter(named_t *call) {
    json_t *attempts = json_object_get(call->script, "attempts");
    size_t index = json_array_size(call->began), last = json_array_size(attempts) - 1;
    json_array_append_new(call->began, json_integer((json_int_t)time_of(run.clock)));
    return json_string_value(json_array_get(attempts, index < last ? index : last));
}

static breaker_outcome_t scripted_target(void *call, breaker_attempt_t *attempt) {
    attempt->retry_after_ms = asked_wait(call);
    return outcome_of(enter(call));
}

static breaker_status_t note_fallback(void *call, const breaker_result_t *result) {
    (void)result;
    ((named_t *)call)->fell_back = true;
    return BREAKER_OK;
}

static void wake(void *call) { ((named_t *)call)->woken = true; }

static void end(named_t *call) {
    breaker_call_free(call->call);
    call->call = NULL;
    call->done = true;
    call->ended = time_of(run.clock);
}

/* Acts on the call's latest step, until it hangs, waits or ends. */
static void follow(named_t *call) {
    const char *entry;
    while (call->step.action == BREAKER_ACTION_RUN && !is(entry = enter(call), "hang")) {
        OK(breaker_call_report(call->call, outcome_of(entry), asked_wait(call), &call->step));
    }
    call->due = call->step.time_ms < 0 ? 1e300 : time_of(run.clock) + call->step.time_ms;
    if (call->step.action == BREAKER_ACTION_DONE) {
        call->fell_back = call->step.result.flags & BREAKER_FLAG_FALLBACK;
        end(call);
    }
}

static void report(named_t *call, breaker_outcome_t outcome) {
    OK(breaker_call_report(call->call, outcome, asked_wait(call), &call->step));
    follow(call);
}

/* One turn of an event loop: fires what is due or woken, until nothing is. */
static void turn(void) {
    for (size_t i = 0; i < run.count;) {
        named_t *call = &run.named[i++];
        bool running = call->step.action == BREAKER_ACTION_RUN;
        if (!call->call || (call->due > time_of(run.clock) && (running || !call->woken))) {
            continue;
        }
        call->woken = false;
        if (running) {
            report(call, BREAKER_OUTCOME_TIMED_OUT);
        } else {
            OK(breaker_call_resume(call->call, &call->step));
            follow(call);
        }
        i = 0;
    }
}

static void execute(named_t *call) {
    double timeout = milliseconds(field("timeout"));
    call->script = run.step;
    call->began = json_array();
    if (run.blocking) {
        breaker_fallback_fn fallback = has_fallback(call) ? note_fallback : NULL;
        CHECK(breaker_command_execute(run.breaker, NULL, timeout, scripted_target, fallback, call, &call->step.result) >= 0);
        end(call);
    } else {
        uint32_t flags = has_fallback(call) ? BREAKER_FLAG_FALLBACK : BREAKER_FLAG_RETURNING;
        OK(breaker_call_begin(run.breaker, NULL, timeout, flags, &call->call, &call->step));
        OK(breaker_call_watch(call->call, wake, NULL, call));
        follow(call);
    }
}

static void compare_call(const named_t *call) {
    const breaker_result_t *result = &call->step.result;
    const char *status = !call->done ? "pending" : call->fell_back ? "fallback" : breaker_status_name(result->status);
    expect(!field("status") || is(text("status"), status), "status");
    expect(!field("began") || json_equal(field("began"), call->began), "began");
    expect(!field("ended") || (call->done && milliseconds(field("ended")) == call->ended), "ended");
    expect(!field("reason") || is(text("reason"), breaker_reason_name(result->reason)), "reason");
    expect(!field("error") || json_integer_value(field("error")) == (json_int_t)result->attempts, "error");
}

static void compare_snapshot(json_t *expected) {
    breaker_snapshot_t now = snapshot_of(run.breaker);
    json_t *actual = json_pack("{ss}", "state", breaker_state_name(now.state)), *value;
#define ADD(count) json_object_set_new(actual, #count, json_integer((json_int_t)now.count))
    ADD(in_flight), ADD(queued), ADD(consecutive_failures), ADD(window_calls), ADD(window_failures), ADD(window_slow);
    ADD(successes), ADD(failures), ADD(timeouts), ADD(ignored), ADD(rejected), ADD(retries), ADD(fallbacks);
    json_object_set_new(actual, "retry_after", now.retry_after_ms < 0 ? json_null() : json_integer((json_int_t)now.retry_after_ms));
    const char *key;
    json_object_foreach(expected, key, value) { expect(json_equal(value, json_object_get(actual, key)), key); }
    json_decref(actual);
}

static void take_step(void) {
    breaker_permit_t permit;
    breaker_result_t rejection;
    const char *outcome = field("success") ? "success" : field("failure") ? "failure" : "ignore";
    if (field("at")) {
        bool ticking = false;
        for (size_t i = 0; i < run.count; i++) {
            ticking |= run.named[i].call != NULL;
        }
        for (double left; (left = milliseconds(field("at")) - time_of(run.clock)) > 0; turn()) {
            OK(breaker_clock_advance(run.clock, ticking && left > TICK_MS ? TICK_MS : left));
        }
    } else if (field("start")) {
        expect(breaker_permit_start(run.breaker, &named(text("start"))->permit, NULL) == BREAKER_OK, "admission");
    } else if (field(outcome)) {
        settle(&named(text(outcome))->permit, outcome);
    } else if (field("call")) {
        expect(breaker_permit_start(run.breaker, &permit, NULL) == BREAKER_OK, "admission");
        settle(&permit, text("call"));
    } else if (field("rejected")) {
        expect(breaker_permit_start(run.breaker, &permit, &rejection) == BREAKER_REJECTED, "admission");
        expect(is(text("rejected"), breaker_reason_name(rejection.reason)), "reason");
        expect(!field("retry_after") || milliseconds(field("retry_after")) == rejection.retry_after_ms, "retry_after");
    } else if (field("state")) {
        breaker_state_t state;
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
        OK(breaker_reset(run.breaker));
    } else if (field("trip")) {
        OK(breaker_trip(run.breaker, milliseconds(field("trip"))));
    } else if (field("execute")) {
        execute(named(text("execute")));
    } else if (field("finish")) {
        report(named(text("finish")), outcome_of(text("with")));
    } else if (field("cancel")) {
        report(named(text("cancel")), BREAKER_OUTCOME_CANCELLED);
    } else if (field("expect")) {
        compare_call(named(text("expect")));
    } else {
        expect(false, "kind of step");
    }
    turn();
}

static void note_event(void *context, const breaker_event_t *event) {
    (void)context;
    json_array_append_new(run.events, json_string(breaker_event_name(event->kind)));
}

static void replay(json_t *scenario, bool blocking) {
    memset(run.named, 0, sizeof run.named);
    run.count = 0;
    run.name = json_string_value(json_object_get(scenario, "name"));
    run.blocking = blocking;
    run.events = json_array();
    run.clock = manual_clock();
    run.breaker = breaker_of(options_from(json_object_get(scenario, "options")), run.clock);
    breaker_subscription_t *subscription;
    uint32_t kinds = BREAKER_EVENT_OPENED | BREAKER_EVENT_HALF_OPENED | BREAKER_EVENT_CLOSED;
    OK(breaker_events_subscribe(run.breaker, kinds, note_event, NULL, NULL, &subscription));

    size_t index;
    json_array_foreach(json_object_get(scenario, "steps"), index, run.step) {
        for (json_int_t times = field("times") ? json_integer_value(field("times")) : 1; times > 0; times--) {
            take_step();
        }
    }

    for (size_t i = 0; i < run.count; i++) {
        breaker_call_free(run.named[i].call);
        json_decref(run.named[i].began);
    }
    breaker_subscription_free(subscription);
    breaker_free(run.breaker);
    breaker_clock_free(run.clock);
    json_decref(run.events);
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
                replay(scenario, false);
            }
            if (json_is_true(json_object_get(scenario, "sync"))) {
                replay(scenario, true);
            }
            passed++;
        }
        json_decref(file);
    }
    printf("%zu scenarios passed\n", passed);
    return passed == 0;
}
