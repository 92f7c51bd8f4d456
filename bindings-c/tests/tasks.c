/* What the scenarios do not reach of tasks: lists and texts, wakes and notices, the lane, and abandoning. */
#include "binding.h"

static const double NONE = BREAKER_NONE;
static char notes[4096];

#define NOTE(...) snprintf(strchr(notes, 0), 512, __VA_ARGS__)

static void noted(const char *expected) {
    if (strcmp(notes, expected) != 0) {
        fprintf(stderr, "expected \"%s\"\n     got \"%s\"\n", expected, notes);
        abort();
    }
    notes[0] = 0;
}

static void note(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)worker, (void)reply;
    if (instruction->kind == BREAKER_INSTRUCTION_EVENT) {
        NOTE("%s ", breaker_event_name(1u << instruction->detail));
    } else if (instruction->kind == BREAKER_INSTRUCTION_WAKE) {
        NOTE("wake:%d ", (int)instruction->id);
    } else if (instruction->kind == BREAKER_INSTRUCTION_MONITOR) {
        NOTE("monitor:%d ", (int)instruction->detail);
    }
}

static void note_notice(void *context, const breaker_notice_t *notice) {
    (void)context;
    CHECK((notice->woken == 0) == (notice->breaker != NULL));
    NOTE("notice:%d ", (int)notice->woken);
}

static breaker_t *bound(breaker_options_t *options, uint64_t kinds, const breaker_clock_t *clock) {
    return breaker_of(with_binding(options, (breaker_binding_t){.kinds = kinds, .notify = note_notice}), clock);
}

static void reaches(worker_t *worker, breaker_input_t input, int32_t kind) {
    OK(drive(worker, input));
    CHECK(worker->last.kind == kind);
}

static void queue_up(worker_t *worker) {
    reaches(worker, PLAIN(CALL), BREAKER_INSTRUCTION_WAIT);
    reaches(worker, PLAIN(RESUME), BREAKER_INSTRUCTION_WAIT);
}

static void note_texts(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)reply;
    const breaker_text_t texts[] = {instruction->message, instruction->summary, instruction->command, instruction->bulkhead};
    for (size_t i = 0; i < COUNT(texts); i++) {
        if (texts[i].length) {
            NOTE("%d=%.23s|", (int)i, text_of(worker, texts[i]));
        }
    }
}

static void errors_come_with_their_texts_in_one_list(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = bound(OPTIONS("max_concurrent", "1"), 0, clock);
    worker_t worker;
    worker_init(&worker, 1, breaker, note_texts, NULL);
    reaches(&worker, INPUT(CALL, .time_ms = 0), BREAKER_INSTRUCTION_DONE);
    noted("0=the call through breake|");
    reaches(&worker, PLAIN(START), BREAKER_INSTRUCTION_PERMIT);
    reaches(&worker, PLAIN(CALL), BREAKER_INSTRUCTION_DONE);
    noted("0=breaker \"test\" rejected|1=breaker \"test\" is close|");

    reaches(&worker, INPUT(TRIP, .time_ms = 1500), BREAKER_INSTRUCTION_IDLE);
    worker.output.text = NULL;
    OK(drive_once(&worker, INPUT(CALL, .time_ms = NONE, .flags = BREAKER_FLAG_FALLBACK)));
    CHECK(worker.output.count == 2 && !worker.output.more && worker.list[0].message.length == 0);
    CHECK(worker.list[0].detail == BREAKER_REASON_OPEN && worker.list[0].values[BREAKER_AT_MAKE_REJECTION_RETRY_AFTER] == 1500);
    CHECK(worker.list[1].kind == BREAKER_INSTRUCTION_FALLBACK && worker.list[1].detail == BREAKER_REJECTED);
    breaker_task_free(worker.task);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void times_are_lengths_from_now(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = bound(OPTIONS("retries", "1", "retry_delay", "100ms", "retry_jitter", "0%"), BREAKER_EVENT_REJECTED, clock);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    OK(breaker_clock_advance(clock, 7000));
    reaches(&worker, INPUT(CALL, .time_ms = 250), BREAKER_INSTRUCTION_RUN);
    CHECK(worker.last.values[BREAKER_AT_RUN_UNTIL] == 250 && worker.last.values[BREAKER_AT_RUN_MAY_RETRY] == 1);
    reaches(&worker, REPORT(BREAKER_OUTCOME_FAILURE), BREAKER_INSTRUCTION_WAIT);
    OK(breaker_clock_advance(clock, 30));
    reaches(&worker, PLAIN(RESUME), BREAKER_INSTRUCTION_WAIT);
    CHECK(worker.last.values[BREAKER_AT_WAIT_UNTIL] == 70);
    reaches(&worker, REPORT(BREAKER_OUTCOME_CANCELLED), BREAKER_INSTRUCTION_DONE);
    reaches(&worker, PLAIN(CALL), BREAKER_INSTRUCTION_RUN);
    CHECK(worker.last.values[BREAKER_AT_RUN_UNTIL] == NONE);
    breaker_task_free(worker.task);
    CHECK(snapshot_of(breaker).in_flight == 0);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void a_list_fits_any_array(void) {
    breaker_t *breaker = bound(OPTIONS("consecutive_failures", "1"), BREAKER_EVENT_ALL, NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, note, NULL);
    worker.output.capacity = 1;
    reaches(&worker, INPUT(CALL, .time_ms = NONE, .flags = BREAKER_FLAG_FALLBACK), BREAKER_INSTRUCTION_RUN);
    reaches(&worker, REPORT(BREAKER_OUTCOME_FAILURE), BREAKER_INSTRUCTION_FALLBACK);
    noted("started failure opened fallback completed ");

    /* As from a later header, whose instructions are longer. */
    struct { breaker_instruction_t known; uint64_t later; } longer[8];
    memset(longer, 0xFF, sizeof longer);
    worker.output.instructions = &longer->known, worker.output.instruction_size = sizeof *longer, worker.output.capacity = COUNT(longer);
    OK(drive_once(&worker, PLAIN(CALL)));
    CHECK(worker.output.count == 4 && longer[3].known.kind == BREAKER_INSTRUCTION_DONE && longer[3].later == 0);
    CHECK(1u << longer[1].known.detail == BREAKER_EVENT_REJECTED && longer[1].known.values[BREAKER_AT_EVENT_REJECTED_REASON] == BREAKER_REASON_OPEN);
    breaker_task_free(worker.task);
    breaker_free(breaker);
}

static void fail_at_length(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    static char error[3001];
    if (instruction->kind == BREAKER_INSTRUCTION_STORAGE) {
        for (size_t i = 0; i + 1 < sizeof error; i += 3) {
            memcpy(error + i, "\xE2\x82\xAC", 3);
        }
        reply->text = error;
    } else if (instruction->kind == BREAKER_INSTRUCTION_EVENT) {
        CHECK(instruction->error == BREAKER_ERROR_SOURCE_STORAGE);
        NOTE("%d", (int)strlen(text_of(worker, instruction->message)));
    }
}

static void a_long_text_is_cut_between_characters(void) {
    breaker_binding_t binding = {.kinds = BREAKER_EVENT_STORE_ERROR, .flags = BREAKER_FLAG_STORAGE};
    breaker_t *breaker = breaker_of(with_binding(OPTIONS("failure_count", "1"), binding), NULL);
    OK(drive_new(breaker, fail_at_length, NULL, PLAIN(READ)));
    noted("1020");
    breaker_free(breaker);
}

static void a_call_leaves_the_lane_in_one_crossing(void) {
    breaker_t *breaker = bound(OPTIONS(NULL), 0, NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    OK(breaker_lane_enter(breaker, &worker.permit));
    OK(drive_once(&worker, INPUT(ADOPT, .outcome = BREAKER_OUTCOME_FAILURE, .time_ms = NONE)));
    CHECK(worker.output.count == 1 && worker.list[0].kind == BREAKER_INSTRUCTION_DONE && worker.list[0].detail == BREAKER_FAILED);
    CHECK(worker.permit.opaque[3] == 0 && snapshot_of(breaker).failures == 1 && snapshot_of(breaker).in_flight == 0);
    breaker_task_free(worker.task);
    breaker_free(breaker);
}

static void an_adopted_call_keeps_its_limit_and_its_own_retries(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = bound(OPTIONS("retries", "1"), 0, clock);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    OK(breaker_lane_enter(breaker, &worker.permit));
    OK(breaker_clock_advance(clock, 60));
    reaches(&worker, INPUT(ADOPT, .outcome = BREAKER_OUTCOME_SUCCESS, .allowed_ms = 50), BREAKER_INSTRUCTION_DONE);
    CHECK(snapshot_of(breaker).timeouts == 1);
    for (int retries = 0; retries < 2; retries++) {
        OK(breaker_lane_enter(breaker, &worker.permit));
        reaches(&worker, INPUT(ADOPT_RUNNING, .flags = BREAKER_FLAG_RETRIES, .retries = retries), BREAKER_INSTRUCTION_RUN);
        CHECK(worker.last.attempt == 1 && worker.last.values[BREAKER_AT_RUN_MAY_RETRY] == retries);
        reaches(&worker, REPORT(BREAKER_OUTCOME_SUCCESS), BREAKER_INSTRUCTION_DONE);
    }
    CHECK(snapshot_of(breaker).in_flight == 0);
    breaker_task_free(worker.task);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void wakes_are_instructions_or_else_notices(void) {
    breaker_t *breaker = bound(OPTIONS("max_concurrent", "1", "max_queue", "2"), 0, NULL);
    worker_t workers[3];
    for (size_t i = 0; i < COUNT(workers); i++) {
        worker_init(&workers[i], i + 1, breaker, note, NULL);
    }
    reaches(&workers[0], PLAIN(CALL), BREAKER_INSTRUCTION_RUN);
    queue_up(&workers[1]);
    queue_up(&workers[2]);
    reaches(&workers[2], REPORT(BREAKER_OUTCOME_CANCELLED), BREAKER_INSTRUCTION_DONE);
    noted("");

    /* The list with the wake is never read. */
    OK(drive_once(&workers[0], REPORT(BREAKER_OUTCOME_SUCCESS)));
    OK(drive_once(&workers[0], PLAIN(ABANDON)));
    reaches(&workers[0], PLAIN(ABANDON), BREAKER_INSTRUCTION_IDLE);
    noted("wake:2 ");
    reaches(&workers[1], PLAIN(RESUME), BREAKER_INSTRUCTION_RUN);
    queue_up(&workers[0]);
    queue_up(&workers[2]);
    noted("");
    breaker_task_free(workers[2].task);
    breaker_task_free(workers[1].task);
    noted("notice:1 ");
    breaker_task_free(workers[0].task);
    CHECK(snapshot_of(breaker).in_flight == 0 && snapshot_of(breaker).queued == 0);
    breaker_free(breaker);
}

static void events_of_no_task_wait_to_be_delivered(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = bound(OPTIONS(NULL), BREAKER_EVENT_HALF_OPENED, clock);
    OK(drive_new(breaker, note, NULL, INPUT(TRIP, .time_ms = 100)));
    OK(breaker_clock_advance(clock, 100));
    OK(drive_new(breaker, note, NULL, PLAIN(START)));
    noted("half_opened ");

    /* A task that is freed in mid-list does not keep the turn to deliver. */
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    OK(breaker_events_hear(breaker, BREAKER_EVENT_OPENED | BREAKER_EVENT_CLOSED));
    OK(drive_once(&worker, PLAIN(RESET)));
    CHECK(worker.list[worker.output.count - 1].kind == BREAKER_INSTRUCTION_CONFIRM);
    breaker_task_free(worker.task);
    OK(drive_new(breaker, note, NULL, PLAIN(TRIP)));
    noted("opened ");
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void a_registry_is_heard_from_the_first_event(void) {
    breaker_registry_t *registry;
    breaker_t *early, *late;
    OK(breaker_registry_create("defaults.bulkhead = 'db'\nbulkheads.db.max_concurrent = 9", BREAKER_FORMAT_TOML, NULL, &registry));
    breaker_binding_t binding = {.kinds = BREAKER_EVENT_CLOSED, .monitor_methods = 1u << BREAKER_MONITOR_METHOD_LOG_OPENED};
    breaker_options_t *options = with_binding(OPTIONS(NULL), binding);
    OK(breaker_registry_get(registry, "early", options, &early));
    OK(breaker_registry_hear(registry, BREAKER_EVENT_OPENED));
    OK(breaker_registry_get(registry, "late", options, &late));
    OK(drive_new(early, note, NULL, PLAIN(TRIP)));
    OK(drive_new(late, note, NULL, PLAIN(TRIP)));
    OK(drive_new(late, note_texts, NULL, PLAIN(RESET)));
    noted("monitor:2 opened monitor:2 opened 3=db|");
    OK(breaker_registry_hear(registry, 0));
    OK(drive_new(late, note, NULL, PLAIN(TRIP)));
    noted("monitor:2 ");
    breaker_options_free(options);
    breaker_registry_free(registry);
    breaker_free(early);
    breaker_free(late);
}

static uint64_t held_slot;

static void note_slot(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)worker, (void)reply;
    held_slot = instruction->kind == BREAKER_INSTRUCTION_HOLD_SLOT ? instruction->id : held_slot;
}

static void has_free_slots(const breaker_t *breaker, size_t expected) {
    worker_t worker;
    breaker_permit_t permits[3];
    size_t granted = 0;
    worker_init(&worker, 9, breaker, NULL, NULL);
    while (OK(drive(&worker, INPUT(START, .permit = &permits[granted]))), permits[granted].opaque[3]) {
        CHECK(++granted < COUNT(permits));
    }
    CHECK(granted == expected);
    while (granted--) {
        OK(drive(&worker, INPUT(SETTLE, .permit = &permits[granted], .outcome = BREAKER_OUTCOME_IGNORED)));
    }
    breaker_task_free(worker.task);
}

static void a_held_slot_is_freed_once(void) {
    breaker_t *breaker = bound(OPTIONS("max_concurrent", "2", "timeout", "1h"), 0, NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, note_slot, NULL);
    for (int i = 0; i < 2; i++) {
        reaches(&worker, PLAIN(CALL), BREAKER_INSTRUCTION_RUN);
        reaches(&worker, REPORT(BREAKER_OUTCOME_TIMED_OUT | BREAKER_OUTCOME_RUNS_ON), BREAKER_INSTRUCTION_DONE);
    }
    has_free_slots(breaker, 0);
    reaches(&worker, PLAIN(ABANDON), BREAKER_INSTRUCTION_IDLE);
    has_free_slots(breaker, 1);
    reaches(&worker, INPUT(RELEASE, .id = (uint32_t)held_slot), BREAKER_INSTRUCTION_IDLE);
    has_free_slots(breaker, 1);
    reaches(&worker, INPUT(RELEASE, .id = (uint32_t)held_slot - 1), BREAKER_INSTRUCTION_IDLE);
    has_free_slots(breaker, 2);
    breaker_task_free(worker.task);
    breaker_free(breaker);
}

static void abandoning_takes_back_only_an_unclaimed_permit(void) {
    breaker_t *breaker = bound(OPTIONS("max_concurrent", "2"), 0, NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    OK(drive_once(&worker, PLAIN(START)));
    reaches(&worker, PLAIN(ABANDON), BREAKER_INSTRUCTION_IDLE);
    CHECK(worker.permit.opaque[3] == 0);
    has_free_slots(breaker, 2);

    reaches(&worker, PLAIN(START), BREAKER_INSTRUCTION_PERMIT);
    worker.permit.opaque[3] = 0;
    reaches(&worker, PLAIN(ABANDON), BREAKER_INSTRUCTION_IDLE);
    has_free_slots(breaker, 1);
    breaker_task_free(worker.task);
    breaker_free(breaker);
}

/* The input that carries on after this output, with a state that is locked and closed, and a target that fails. */
static breaker_input_t next_input(const worker_t *worker) {
    const breaker_instruction_t *last = &worker->list[worker->output.count - 1];
    switch (worker->output.more ? BREAKER_INSTRUCTION_EVENT : last->kind) {
    case BREAKER_INSTRUCTION_EVENT: return PLAIN(MORE);
    case BREAKER_INSTRUCTION_LOCK_STATE: return INPUT(ANSWER, .answer = BREAKER_ANSWER_YES);
    case BREAKER_INSTRUCTION_ASK_STATE: return INPUT(ANSWER, .answer = BREAKER_ANSWER_NO);
    case BREAKER_INSTRUCTION_STORAGE: return INPUT(STORED, .last_ms = -1);
    case BREAKER_INSTRUCTION_CONFIRM: return PLAIN(CONFIRM);
    case BREAKER_INSTRUCTION_RUN: return REPORT(BREAKER_OUTCOME_FAILURE);
    case BREAKER_INSTRUCTION_PERMIT: return INPUT(SETTLE, .outcome = BREAKER_OUTCOME_FAILURE, .time_ms = NONE);
    default: return PLAIN(ABANDON);
    }
}

static void abandoning_after_any_crossing_loses_nothing(breaker_flags_t flags, breaker_input_t first) {
    for (int crossings = 1; crossings < 16; crossings++) {
        breaker_binding_t binding = {.kinds = BREAKER_EVENT_ALL, .flags = flags};
        breaker_options_t *options = OPTIONS("max_concurrent", "2", "failure_count", "1", "retries", "1");
        breaker_t *breaker = breaker_of(with_binding(options, binding), NULL);
        worker_t worker;
        worker_init(&worker, 1, breaker, NULL, NULL);
        for (int i = 0; i < crossings; i++) {
            OK(drive_once(&worker, i ? next_input(&worker) : first));
        }
        OK(drive(&worker, PLAIN(ABANDON)));
        CHECK(worker.last.kind == BREAKER_INSTRUCTION_DONE || worker.last.kind == BREAKER_INSTRUCTION_IDLE);
        reaches(&worker, PLAIN(RESET), BREAKER_INSTRUCTION_IDLE);
        has_free_slots(breaker, 2);
        OK(breaker_events_hear(breaker, BREAKER_EVENT_OPENED));
        OK(drive_new(breaker, note, NULL, PLAIN(TRIP)));
        noted(flags == BREAKER_FLAG_STATE ? "" : "opened ");
        breaker_task_free(worker.task);
        breaker_free(breaker);
    }
}

static void count(void *counter) { ++*(int *)counter; }

static void a_task_keeps_its_breaker_only_while_it_works(void) {
    int releases = 0;
    breaker_t *breaker = breaker_of(with_binding(OPTIONS(NULL), (breaker_binding_t){.release = count, .context = &releases}), NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    reaches(&worker, PLAIN(CALL), BREAKER_INSTRUCTION_RUN);
    breaker_free(breaker);
    worker.breaker = NULL;
    CHECK(releases == 0);
    reaches(&worker, REPORT(BREAKER_OUTCOME_SUCCESS), BREAKER_INSTRUCTION_DONE);
    CHECK(releases == 1);
    reaches(&worker, PLAIN(ABANDON), BREAKER_INSTRUCTION_IDLE);
    breaker_task_free(worker.task);
}

static void a_permit_names_its_probe_to_what_begins_inside(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = bound(OPTIONS(NULL), 0, clock);
    worker_t worker;
    worker_init(&worker, 1, breaker, NULL, NULL);
    reaches(&worker, INPUT(TRIP, .time_ms = 1000), BREAKER_INSTRUCTION_IDLE);
    OK(breaker_clock_advance(clock, 1000));
    reaches(&worker, PLAIN(START), BREAKER_INSTRUCTION_PERMIT);
    double probe = worker.last.values[BREAKER_AT_PERMIT_PROBE];
    CHECK(probe > 0);
    reaches(&worker, INPUT(START, .probe = probe), BREAKER_INSTRUCTION_PERMIT);
    CHECK(worker.last.values[BREAKER_AT_PERMIT_PROBE] == NONE);
    reaches(&worker, PLAIN(START), BREAKER_INSTRUCTION_DONE);
    reaches(&worker, INPUT(START, .probe = probe + 1), BREAKER_INSTRUCTION_DONE);

    /* An older program's input ends before `probe`, so what lies there is not read. */
    breaker_input_t old = INPUT(START, .probe = probe);
    old.size = offsetof(breaker_input_t, probe);
    reaches(&worker, old, BREAKER_INSTRUCTION_DONE);
    CHECK(worker.last.detail == BREAKER_REJECTED);
    breaker_task_free(worker.task);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void a_timeout_that_a_pause_explains_is_ignored(void) {
    breaker_clock_t *clock = manual_clock();
    breaker_t *breaker = bound(OPTIONS("timeout", "1s"), BREAKER_EVENT_FAILURE | BREAKER_EVENT_IGNORED, clock);
    worker_t worker;
    worker_init(&worker, 1, breaker, note, NULL);
    const double pauses[] = {900, 0, 50, NONE};
    for (size_t i = 0; i < COUNT(pauses); i++) {
        reaches(&worker, PLAIN(CALL), BREAKER_INSTRUCTION_RUN);
        OK(breaker_clock_advance(clock, 1000));
        reaches(&worker, INPUT(REPORT, .attempt = 1, .outcome = BREAKER_OUTCOME_TIMED_OUT, .pause_ms = pauses[i]), BREAKER_INSTRUCTION_DONE);
        CHECK(worker.last.detail == BREAKER_TIMED_OUT);
    }
    noted("ignored failure failure failure ");
    breaker_task_free(worker.task);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static void a_receipt_counts_a_broken_body_once(void) {
    breaker_t *breaker = bound(OPTIONS("consecutive_failures", "1"), BREAKER_EVENT_FAILURE | BREAKER_EVENT_OPENED, NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, note, NULL);
    reaches(&worker, INPUT(CALL, .flags = BREAKER_FLAG_BODY, .time_ms = NONE), BREAKER_INSTRUCTION_RUN);
    reaches(&worker, REPORT(BREAKER_OUTCOME_SUCCESS), BREAKER_INSTRUCTION_DONE);
    CHECK(drive(&worker, INPUT(BODY, .outcome = BREAKER_OUTCOME_SUCCESS)) == BREAKER_ERROR_ARGUMENT);
    reaches(&worker, INPUT(BODY, .outcome = BREAKER_OUTCOME_FAILURE), BREAKER_INSTRUCTION_IDLE);
    CHECK(drive(&worker, INPUT(BODY, .outcome = BREAKER_OUTCOME_FAILURE)) == BREAKER_ERROR_SETTLED);
    noted("failure opened ");
    breaker_task_free(worker.task);
    breaker_free(breaker);
}

static void note_cause(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)worker, (void)reply;
    if (instruction->kind == BREAKER_INSTRUCTION_KEEP_CAUSE) {
        NOTE("%s ", instruction->error == BREAKER_ERROR_SOURCE_REPORTED ? "keep" : "drop");
    }
}

static void only_a_binding_that_asks_keeps_causes(breaker_flags_t flags, const char *expected) {
    breaker_t *breaker = breaker_of(with_binding(OPTIONS("consecutive_failures", "1"), (breaker_binding_t){.flags = flags}), NULL);
    worker_t worker;
    worker_init(&worker, 1, breaker, note_cause, NULL);
    reaches(&worker, PLAIN(CALL), BREAKER_INSTRUCTION_RUN);
    reaches(&worker, REPORT(BREAKER_OUTCOME_FAILURE), BREAKER_INSTRUCTION_DONE);
    reaches(&worker, PLAIN(RESET), BREAKER_INSTRUCTION_IDLE);
    noted(expected);
    breaker_task_free(worker.task);
    breaker_free(breaker);
}

/* Programs built against any release carry these. */
_Static_assert(offsetof(breaker_input_t, last_ms) == 80 && offsetof(breaker_input_t, probe) == 88 &&
                   offsetof(breaker_instruction_t, values) == 64 &&
                   offsetof(breaker_output_t, more) == 56 && offsetof(breaker_binding_t, context) == 40,
               "the ABI is frozen");

int main(void) {
    errors_come_with_their_texts_in_one_list();
    times_are_lengths_from_now();
    a_list_fits_any_array();
    a_long_text_is_cut_between_characters();
    a_call_leaves_the_lane_in_one_crossing();
    an_adopted_call_keeps_its_limit_and_its_own_retries();
    wakes_are_instructions_or_else_notices();
    events_of_no_task_wait_to_be_delivered();
    a_registry_is_heard_from_the_first_event();
    a_held_slot_is_freed_once();
    abandoning_takes_back_only_an_unclaimed_permit();
    const breaker_flags_t backings[] = {0, BREAKER_FLAG_STATE, BREAKER_FLAG_STORAGE};
    for (size_t i = 0; i < COUNT(backings); i++) {
        abandoning_after_any_crossing_loses_nothing(backings[i], PLAIN(CALL));
        abandoning_after_any_crossing_loses_nothing(backings[i], PLAIN(START));
    }
    a_task_keeps_its_breaker_only_while_it_works();
    a_permit_names_its_probe_to_what_begins_inside();
    a_timeout_that_a_pause_explains_is_ignored();
    a_receipt_counts_a_broken_body_once();
    only_a_binding_that_asks_keeps_causes(BREAKER_FLAG_CAUSES, "keep drop ");
    only_a_binding_that_asks_keeps_causes(0, "");
    puts("tasks work");
}
