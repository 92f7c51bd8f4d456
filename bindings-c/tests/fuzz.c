/* Reads bytes as a sequence of calls, sound and unsound, with callbacks that call back in. No sequence may crash, panic,
 * leak, lose a slot or miss a release.
 *
 * Usage: fuzz [RUNS [FIRST_SEED]]. With -DLIBFUZZER it has no main, and links with libFuzzer.
 */
#include "binding.h"
#include <math.h>
#include <signal.h>

enum { SLOTS = 3, HELD = 6, MAX_DEPTH = 3 };

#define PICK(array) ((array)[byte() % COUNT(array)])
#define TRY(call) CHECK((call) != BREAKER_ERROR_PANIC)

static const char *const NAMES[] = {"a", "b", "c", "d\"\n", "", "\xFF", NULL};
static const double TIMES[] = {BREAKER_NONE, BREAKER_NONE, BREAKER_NONE, 0, 1e-9, 1, 50, 999, 5000, 3e10, 1e300, INFINITY, NAN, -2};
static const breaker_outcome_t OUTCOMES[] = {0, 0, 0, 1, 1, 1, 2, 3, 4, 5, 6, 7, 4 | BREAKER_OUTCOME_RUNS_ON, 8, 9, 8 | BREAKER_OUTCOME_OWN_CIRCUIT, 10, -1};
static const char *const SETTINGS[][2] = {
    {"consecutive_failures", "2"}, {"failure_count", "3"},  {"window_calls", "4"},     {"window", "1ms"},       {"min_calls", "1"},
    {"slow_call", "1ms"},          {"slow_call_rate", "1%"}, {"open_for", "1ms"},       {"open_for_max", "365d"}, {"open_jitter", "100%"},
    {"probes", "2"},               {"probe_lease", "1ms"},  {"close_after", "2"},      {"reopen_after", "2"},   {"ramp_up", "1s"},
    {"max_concurrent", "1"},       {"max_concurrent", "2"}, {"open_at_capacity", "true"}, {"rate_limit", "2/s"}, {"burst", "1"},
    {"max_queue", "3"},            {"max_queue", "1"},      {"max_wait", "50ms"},      {"shed_above", "1"},     {"bulkhead", "pool"},
    {"timeout", "50ms"},           {"deadline", "1s"},      {"retries", "3"},          {"retry_delay", "0ms"},  {"histogram", "true"},
    {"mode", "dry_run"},           {"mode", "force_open"},  {"mode", "force_closed"},  {"mode", "disabled"},    {"preset", "coldfusion"},
    {"hedge_after", "1ms"},        {"hedges", "3"},         {"inject_delay", "50ms"},  {"inject_failure_rate", "50%"}, {"preset", "adaptive"},
};
static const char *const CONFIGS[] = {
    "max_breakers = 1",
    "bulkheads.pool = {max_concurrent = 1, max_queue = 2}\ndefaults.bulkhead = 'pool'",
    "bulkheads.pool.max_concurrent = 2\nbreakers.a.bulkhead = 'pool'",
    "defaults = {max_concurrent = 1, max_queue = 2, retries = 1}\nbreakers.a.commands.b.timeout = '1ms'",
    "[",
};

static struct {
    const uint8_t *next, *end;
    int depth, blocking, contexts;
    breaker_clock_t *clock;
    breaker_registry_t *registry;
    breaker_t *breakers[SLOTS];
    breaker_permit_t permits[SLOTS][HELD];
    breaker_call_t *calls[SLOTS][HELD];
    breaker_subscription_t *subscriptions[HELD];
    worker_t workers[SLOTS][HELD];
    uint32_t last_slot_id;
} world;

static uint8_t byte(void) { return world.next < world.end ? *world.next++ : 0; }

static void act(void);

static void maybe_reenter(void) {
    if (world.depth < MAX_DEPTH && byte() % 4 == 1) {
        world.depth++;
        act();
        world.depth--;
    }
}

static void *new_context(void) { return world.contexts++, calloc(1, 1); }

static void release(void *context) { world.contexts--, free(context); }

static void touch(void *context) { ++*(uint8_t *)context, maybe_reenter(); }

static void hear(void *context, const breaker_event_t *event) {
    CHECK(strlen(event->breaker) > 0);
    touch(context);
}

static breaker_outcome_t target(void *context, breaker_attempt_t *attempt) {
    (void)context;
    maybe_reenter();
    attempt->retry_after_ms = PICK(TIMES);
    return PICK(OUTCOMES);
}

static breaker_options_t *some_options(void) {
    breaker_options_t *options = OPTIONS("seed", "1");
    for (int count = byte() % 5; count > 0; count--) {
        const char *const *setting = PICK(SETTINGS);
        uint8_t how = byte() % 16;
        const char *value = how == 1 ? "off" : how == 2 ? "default" : setting[1];
        OK(how == 3 ? breaker_options_set_number(options, setting[0], PICK(TIMES)) : breaker_options_set(options, setting[0], value));
    }
    return options;
}

static void find_queue(void *found, const breaker_option_t *option) {
    *(bool *)found |= (!strcmp(option->key, "max_queue") && option->number > 0) || (!strcmp(option->key, "bulkhead") && option->type);
}

/* With one thread, a blocking call that queued would wait for ever. */
static void execute(const breaker_t *breaker) {
    bool may_queue = false;
    TRY(breaker_options_visit(breaker, find_queue, &may_queue));
    if (!may_queue) {
        const char *command = byte() % 2 ? PICK(NAMES) : NULL;
        double timeout = PICK(TIMES);
        world.blocking++;
        TRY(breaker_command_execute(breaker, command, timeout, target, byte() % 2 ? fall_back : NULL, NULL, NULL));
        world.blocking--;
    }
}

/* Sound or not, and with whatever the task says left undone. */
static void drive_anyhow(worker_t *worker, breaker_permit_t *permit, double time, breaker_outcome_t outcome) {
    static const breaker_input_kind_t replies[] = {
        [BREAKER_INSTRUCTION_LOCK_STATE] = BREAKER_INPUT_ANSWER, [BREAKER_INSTRUCTION_ASK_STATE] = BREAKER_INPUT_ANSWER,
        [BREAKER_INSTRUCTION_STORAGE] = BREAKER_INPUT_STORED,    [BREAKER_INSTRUCTION_CONFIRM] = BREAKER_INPUT_CONFIRM,
        [BREAKER_INSTRUCTION_RUN] = BREAKER_INPUT_REPORT,        [BREAKER_INSTRUCTION_WAIT] = BREAKER_INPUT_RESUME,
        [BREAKER_INSTRUCTION_PERMIT] = BREAKER_INPUT_SETTLE,     [BREAKER_INSTRUCTION_IDLE] = BREAKER_INPUT_CALL};
    static const uint64_t failures[] = {0, 1, UINT64_MAX};
    breaker_input_t input = INPUT(MORE, .outcome = outcome, .time_ms = time, .attempt = worker->last.attempt, .failures_ms = failures,
                                  .probe = worker->last.values[BREAKER_AT_RUN_PROBE], .pause_ms = time);
    if (byte() % 4 == 0) {
        input.kind = byte() % 22 - 1;
    } else if (!worker->output.more && worker->last.kind == BREAKER_INSTRUCTION_RUN && worker->last.values[BREAKER_AT_RUN_RESUME_AT] >= 0 && byte() % 2) {
        input.kind = BREAKER_INPUT_RESUME;
    } else if (!worker->output.more) {
        input.kind = worker->last.kind < 0 ? BREAKER_INPUT_CALL : replies[worker->last.kind];
    }
    input.flags = byte() & (BREAKER_FLAG_FALLBACK | BREAKER_FLAG_RETURNING);
    input.flags |= byte() % 4 ? BREAKER_FLAG_HEDGES * (input.kind == BREAKER_INPUT_CALL) : BREAKER_FLAG_RETRIES;
    input.retries = byte() % 4 ? byte() % 3 : time;
    input.allowed_ms = byte() % 2 ? 0 : time;
    input.attempt -= byte() % 8 == 0;
    input.text = byte() % 4 ? NULL : PICK(NAMES);
    input.id = byte() % 4;
    input.answer = byte() % 4;
    input.failure_count = byte() % 4;
    input.last_ms = byte() - 128;
    /* START overwrites the permit, so the worker's own is kept empty, and its permits are moved out. */
    bool adopts = input.kind == BREAKER_INPUT_ADOPT || input.kind == BREAKER_INPUT_ADOPT_RUNNING;
    input.permit = adopts || input.kind == BREAKER_INPUT_SETTLE ? permit : NULL;
    worker->output.capacity = 1 + byte() % COUNT(worker->list);
    TRY(drive_once(worker, input));
    for (size_t i = 0; i < worker->output.count; i++) {
        worker->last = worker->list[i];
        text_of(worker, worker->last.message);
        world.last_slot_id += worker->last.kind == BREAKER_INSTRUCTION_HOLD_SLOT;
    }
    if (worker->permit.opaque[3]) {
        TRY(drive_new(worker->breaker, NULL, NULL, INPUT(SETTLE, .permit = permit)));
        *permit = worker->permit;
        worker->permit.opaque[3] = 0;
    }
}

static void count_slots(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)worker, (void)reply;
    world.last_slot_id += instruction->kind == BREAKER_INSTRUCTION_HOLD_SLOT;
}

static void notice(void *context, const breaker_notice_t *told) { (void)told, touch(context); }

/* Gives back all that was taken from a breaker. */
static void settle_all(size_t slot) {
    for (size_t i = 0; i < HELD; i++) {
        TRY(breaker_permit_ignore(world.breakers[slot], &world.permits[slot][i]));
        breaker_call_free(world.calls[slot][i]);
        world.calls[slot][i] = NULL;
        worker_t *worker = &world.workers[slot][i];
        TRY(i % 2 ? drive(worker, PLAIN(ABANDON)) : BREAKER_OK);
        breaker_task_free(worker->task);
        worker->task = NULL;
        TRY(drive_new(world.breakers[slot], NULL, NULL, INPUT(SETTLE, .permit = &world.permits[slot][i])));
    }
    for (uint32_t id = 1; id <= world.last_slot_id; id++) {
        TRY(drive_new(world.breakers[slot], NULL, NULL, INPUT(RELEASE, .id = id)));
    }
    while (breaker_overrun_end(world.breakers[slot]) == BREAKER_OK) {
    }
}

/* Callbacks stay passive meanwhile, since they must not use a handle that is being freed. */
static void replace_breaker(size_t slot) {
    world.depth = MAX_DEPTH;
    settle_all(slot);
    breaker_free(world.breakers[slot]);
    breaker_options_t *options = some_options();
    const char *name = PICK(NAMES);
    if (byte() % 2) {
        static const breaker_flags_t backings[] = {0, 0, BREAKER_FLAG_STATE, BREAKER_FLAG_STORAGE};
        breaker_binding_t binding = {.kinds = byte() * 257u, .notify = notice, .release = release, .context = new_context()};
        binding.monitor_methods = byte();
        binding.flags = PICK(backings);
        OK(breaker_options_set(with_binding(options, binding), "failure_count", "3"));
    }
    if (byte() % 2) {
        TRY(breaker_registry_get(world.registry, name, options, &world.breakers[slot]));
    } else {
        OK(breaker_options_set_clock(options, world.clock));
        TRY(breaker_create(name, options, &world.breakers[slot]));
    }
    breaker_options_free(options);
    for (size_t i = 0; i < HELD; i++) {
        worker_init(&world.workers[slot][i], i + 1, world.breakers[slot], count_slots, NULL);
    }
    world.depth = 0;
}

static void configure(const breaker_t *breaker) {
    breaker_options_t *options = some_options();
    TRY(byte() % 4 ? breaker_configure(breaker, options) : breaker_registry_configure(world.registry, PICK(CONFIGS), BREAKER_FORMAT_TOML));
    breaker_options_free(options);
}

static void toggle_listener(const breaker_t *breaker, breaker_subscription_t **place) {
    breaker_subscription_t *old = *place;
    *place = NULL;
    breaker_subscription_free(old);
    uint32_t kinds = byte() * 257u;
    if (!old) {
        TRY(byte() % 2 ? breaker_events_subscribe(breaker, kinds, hear, release, new_context(), place)
                       : breaker_registry_subscribe(world.registry, kinds, hear, release, new_context(), place));
    }
}

/* A function's out parameter is its own until it returns, so what it makes is stored afterwards. */
static void start(const breaker_t *breaker, breaker_permit_t *place) {
    breaker_permit_t permit;
    TRY(byte() % 4 ? breaker_permit_start(breaker, &permit, NULL) : breaker_lane_enter(breaker, &permit));
    breaker_permit_t old = *place;
    *place = permit;
    TRY(breaker_permit_success(breaker, &old));
    TRY(drive_new(breaker, NULL, NULL, INPUT(SETTLE, .permit = &old)));
}

static void begin(const breaker_t *breaker, breaker_call_t **place, breaker_permit_t *permit, double time, breaker_outcome_t outcome) {
    breaker_call_t *call;
    breaker_step_t step;
    uint32_t flags = byte() & (BREAKER_FLAG_FALLBACK | BREAKER_FLAG_RETURNING);
    TRY(byte() % 4 ? breaker_call_begin(breaker, byte() % 2 ? "b" : NULL, time, flags, &call, &step)
                   : breaker_lane_report(breaker, permit, flags, outcome, time, &call, &step));
    TRY(breaker_call_watch(call, touch, release, new_context()));
    breaker_call_t *old = *place;
    *place = call;
    breaker_call_free(old);
}

static void act(void) {
    size_t slot = byte() % SLOTS, held = byte() % HELD;
    breaker_t *breaker = world.breakers[slot];
    breaker_permit_t *permit = &world.permits[slot][held];
    breaker_call_t **call = &world.calls[slot][held];
    double time = PICK(TIMES);
    breaker_outcome_t outcome = PICK(OUTCOMES);
    breaker_step_t step;
    char *text = NULL;
    switch (byte() % 40) {
    case 0: if (!world.depth) { replace_breaker(slot); } break;
    case 1: case 2: if (!world.blocking) { configure(breaker); } break;
    case 3: case 4: start(breaker, permit); break;
    case 5: TRY(breaker_permit_success(world.breakers[byte() % SLOTS], permit)); break;
    case 6: TRY(breaker_permit_failure(breaker, permit, time)); break;
    case 7: TRY(byte() % 2 ? breaker_permit_ignore(breaker, permit) : breaker_lane_leave(breaker, permit)); break;
    case 8: case 9: execute(breaker); break;
    case 10: case 11: case 12: if (!world.depth) { begin(breaker, call, permit, time, outcome); } break;
    case 13: case 14: TRY(breaker_call_resume(*call, &step)); break;
    case 15: case 16: case 17: TRY(breaker_call_report(*call, outcome, time, &step)); break;
    case 18: case 19: TRY(breaker_clock_advance(world.clock, time > 1e11 ? 1e11 : time)); break;
    case 20: TRY(byte() % 2 ? breaker_reset(breaker) : breaker_trip(breaker, time)); break;
    case 21: toggle_listener(breaker, &world.subscriptions[held]); break;
    case 22: TRY(byte() % 2 ? breaker_summary_read(breaker, &text) : breaker_registry_prometheus(world.registry, &text)); break;
    case 23: TRY(byte() % 4 ? breaker_overrun_end(breaker) : breaker_registry_clear(world.registry)); break;
    case 24: TRY(byte() % 2 ? breaker_events_hear(breaker, byte() * 257u) : breaker_registry_hear(world.registry, byte() * 257u)); break;
    default:
        for (int count = world.depth ? 0 : byte() % 8; count > 0; count--) {
            drive_anyhow(&world.workers[slot][held], permit, time, outcome);
        }
    }
    breaker_text_free(text);
}

static void is_idle(void *context, const breaker_bulkhead_t *bulkhead) {
    (void)context;
    CHECK(bulkhead->in_flight == 0 && bulkhead->queued == 0);
}

/* One of the two ways is refused, depending on whether the breaker has a binding. */
static bool is_admitted(const breaker_t *breaker, breaker_permit_t *permit) {
    CHECK(breaker_permit_start(breaker, permit, NULL) >= 0 || drive_new(breaker, NULL, NULL, INPUT(START, .permit = permit)) == BREAKER_OK);
    return permit->opaque[3];
}

/* With a single slot, exactly one call must get in. */
static void has_lost_no_slot(const breaker_t *breaker) {
    CHECK(snapshot_of(breaker).in_flight == 0 && snapshot_of(breaker).queued == 0);
    breaker_options_t *options = OPTIONS("mode", "force_closed", "max_concurrent", "1", "bulkhead", "off", "rate_limit", "off", "burst", "default");
    OK(breaker_configure(breaker, options));
    breaker_options_free(options);
    breaker_permit_t first, second;
    CHECK(is_admitted(breaker, &first) && !is_admitted(breaker, &second));
    CHECK(breaker_permit_ignore(breaker, &first) == BREAKER_OK || drive_new(breaker, NULL, NULL, INPUT(SETTLE, .permit = &first)) == BREAKER_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    memset(&world, 0, sizeof world);
    world.next = data, world.end = data + size;
    world.clock = manual_clock();
    OK(breaker_registry_create(CONFIGS[byte() % (COUNT(CONFIGS) - 1)], BREAKER_FORMAT_TOML, world.clock, &world.registry));
    for (size_t slot = 0; slot < SLOTS; slot++) {
        replace_breaker(slot);
    }
    while (world.next < world.end) {
        act();
    }

    for (size_t slot = 0; slot < SLOTS; slot++) {
        settle_all(slot);
    }
    OK(breaker_registry_visit_bulkheads(world.registry, is_idle, NULL));
    breaker_registry_free(world.registry);
    for (size_t slot = 0; slot < SLOTS; slot++) {
        if (world.breakers[slot]) {
            has_lost_no_slot(world.breakers[slot]);
        }
        breaker_free(world.breakers[slot]);
    }
    for (size_t i = 0; i < HELD; i++) {
        breaker_subscription_free(world.subscriptions[i]);
    }
    breaker_clock_free(world.clock);
    CHECK(world.contexts == 0);
    return 0;
}

#ifndef LIBFUZZER
static uint64_t seed;

static void name_the_seed(int signal_number) {
    fprintf(stderr, "to repeat: fuzz 1 %llu\n", (unsigned long long)seed);
    _Exit(128 + signal_number);
}

int main(int argc, char **argv) {
    uint64_t runs = argc > 1 ? strtoull(argv[1], NULL, 10) : 3000, first = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    signal(SIGABRT, name_the_seed);
    for (seed = first; seed < first + runs; seed++) {
        uint8_t data[2048];
        uint64_t random = seed * 0x9E3779B97F4A7C15u;
        for (size_t i = 0; i < sizeof data; i++) {
            data[i] = (uint8_t)(next_random(&random) >> 32);
        }
        LLVMFuzzerTestOneInput(data, sizeof data);
    }
    printf("%llu random sequences of calls are safe\n", (unsigned long long)runs);
}
#endif
