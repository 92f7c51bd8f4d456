/* The state of the scenario being replayed, and the log that its listeners, monitor, state and storage write. */
#ifndef SCENARIO_H
#define SCENARIO_H

#include "binding.h"
#include <jansson.h>

enum { MAX_NAMES = 64, MAX_LISTENERS = 8, MAX_ATTEMPTS = 32, MAX_STORED = 64, TICK_MS = 10 };

/* Which functions make the calls: breaker_call_, breaker_command_execute, or breaker_task_drive. */
typedef enum { STEPS, BLOCKING, TASKS } form_t;

/* C has no error values, so these are their names in the log: that of each attempt, and the latest that was made. */
typedef struct {
    char reported[MAX_ATTEMPTS][16];
    const char *made;
    breaker_result_t rejection;
    const char *command;
    /* The attempts that a task has been told to stop. */
    bool cancelled[MAX_ATTEMPTS];
} errors_t;

/* An attempt, under the library's number for it. */
typedef struct {
    /* From 1, in the order of entering the target, which an injected attempt never does. */
    size_t entered;
    double due;
    /* It hangs, or hung until it was stopped. */
    bool hangs;
} attempt_t;

/* A permit or a whole call, under the name that the scenario gave it. */
typedef struct {
    const char *name;
    breaker_permit_t permit;
    json_t *script, *began;
    breaker_call_t *call;
    worker_t worker;
    errors_t errors;
    breaker_step_t step;
    attempt_t attempts[MAX_ATTEMPTS];
    /* The attempt that was reported last. */
    uint32_t reported;
    /* `due` is when to resume. */
    double due, ended;
    bool pending, woken, done, fell_back;
} named_t;

typedef struct {
    uint32_t kinds;
    const char *prefix;
    bool resets;
} listener_t;

static struct {
    const char *name;
    json_t *scenario, *step, *events, *log;
    form_t form;
    breaker_clock_t *clock;
    breaker_t *breaker;
    named_t named[MAX_NAMES];
    listener_t listeners[MAX_LISTENERS];
    uint64_t stored[MAX_STORED];
    size_t count, listener_count, stored_count;
    json_int_t state_failures;
    bool state_locked;
} run;

static void expect(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s: wrong %s at %s, in form %d, with the log %s\n", run.name, what, json_dumps(run.step, 0), (int)run.form,
                run.log ? json_dumps(run.log, 0) : "[]");
        _Exit(1);
    }
}

static json_t *field(const char *key) { return json_object_get(run.step, key); }

static const char *text(const char *key) { return json_string_value(field(key)); }

static bool is(const char *left, const char *right) { return left && strcmp(left, right) == 0; }

/* `known` has a space before and after each key. */
static void has_only(json_t *object, const char *known) {
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value) {
        char spaced[64];
        snprintf(spaced, sizeof spaced, " %s ", key);
        expect(strstr(known, spaced), key);
    }
}

/* Any but `what` may be NULL or empty. */
static void write_line(const char *prefix, const char *what, const char *command, const char *error) {
    bool commanded = command && *command, failed = error && *error;
    json_array_append_new(run.log, json_sprintf("%s%s%s%s%s%s%s", prefix ? prefix : "", prefix ? ":" : "", what, commanded ? " command=" : "",
                                                commanded ? command : "", failed ? " error=" : "", failed ? error : ""));
}

/* Does a job on the storage, and returns the time of its latest failure. */
static int64_t store(breaker_storage_action_t action, uint64_t at) {
    if (action == BREAKER_STORAGE_FAIL) {
        CHECK(run.stored_count < MAX_STORED);
        run.stored[run.stored_count++] = at;
        write_line(NULL, "storage_fail", NULL, NULL);
    } else if (action == BREAKER_STORAGE_CLEAR) {
        run.stored_count = 0;
        write_line(NULL, "storage_clear", NULL, NULL);
    }
    return run.stored_count ? (int64_t)run.stored[run.stored_count - 1] : -1;
}

static void reset(void);

/* The first listener serves the `events` step, and the rest write to the log. */
static void hear(listener_t *listener, uint32_t kind, const char *command, const char *error) {
    if (listener == run.listeners) {
        json_array_append_new(run.events, json_string(breaker_event_name(kind)));
        return;
    }
    write_line(listener->prefix, breaker_event_name(kind), command, error);
    if (listener->resets) {
        listener->resets = false;
        reset();
    }
}

#endif
