/* The least that a binding does: give a task an input, and follow its instructions. The tests of tasks share it. */
#ifndef BINDING_H
#define BINDING_H

#include "check.h"

/* INPUT(CALL, .text = "refund") */
#define INPUT(name, ...) ((breaker_input_t){.size = sizeof(breaker_input_t), .kind = BREAKER_INPUT_##name, __VA_ARGS__})
#define PLAIN(name) INPUT(name, .time_ms = BREAKER_NONE)
#define REPORT(ending) INPUT(REPORT, .attempt = 1, .outcome = ending, .time_ms = BREAKER_NONE)

typedef struct worker worker_t;

/* Does one instruction. For a question it may change the reply, which starts as "no" or as an empty storage. */
typedef void (*perform_fn)(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply);

/* A task with the memory that it writes to. The list is short, so that many lists come in parts. */
struct worker {
    breaker_task_t *task;
    const breaker_t *breaker;
    perform_fn perform;
    void *context;
    breaker_permit_t permit;
    breaker_instruction_t list[3], last;
    breaker_output_t output;
    char text[1024];
};

static inline void worker_init(worker_t *worker, uint64_t id, const breaker_t *breaker, perform_fn perform, void *context) {
    *worker = (worker_t){.breaker = breaker, .perform = perform, .context = context};
    worker->output = (breaker_output_t){.size = sizeof worker->output,
                                        .instruction_size = sizeof *worker->list,
                                        .instructions = worker->list,
                                        .capacity = COUNT(worker->list),
                                        .text = worker->text,
                                        .text_capacity = sizeof worker->text};
    OK(breaker_task_create(id, &worker->task));
}

static inline const char *text_of(const worker_t *worker, breaker_text_t text) {
    CHECK(strlen(worker->text + text.offset) == text.length);
    return worker->text + text.offset;
}

/* One crossing, whose instructions are left undone. */
static inline breaker_status_t drive_once(worker_t *worker, breaker_input_t input) {
    input.breaker = worker->breaker;
    input.permit = input.permit ? input.permit : &worker->permit;
    return breaker_task_drive(worker->task, &input, &worker->output);
}

/* Drives the task until it is to run or wait, or is over. `worker->last` then says which. */
static inline breaker_status_t drive(worker_t *worker, breaker_input_t input) {
    for (breaker_permit_t *permit = input.permit;; input.permit = permit) {
        breaker_status_t status = drive_once(worker, input);
        if (status != BREAKER_OK) {
            return status;
        }
        CHECK(worker->output.count > 0);
        worker->last = worker->list[worker->output.count - 1];
        switch (worker->output.more ? BREAKER_INSTRUCTION_EVENT : worker->last.kind) {
        case BREAKER_INSTRUCTION_EVENT: input = PLAIN(MORE); break;
        case BREAKER_INSTRUCTION_LOCK_STATE:
        case BREAKER_INSTRUCTION_ASK_STATE: input = INPUT(ANSWER, .answer = BREAKER_ANSWER_NO); break;
        case BREAKER_INSTRUCTION_STORAGE: input = INPUT(STORED, .last_ms = -1); break;
        case BREAKER_INSTRUCTION_CONFIRM: input = PLAIN(CONFIRM); break;
        default: input.size = 0;
        }
        for (size_t i = 0; worker->perform && i < worker->output.count; i++) {
            worker->perform(worker, &worker->list[i], &input);
        }
        if (input.size == 0) {
            return BREAKER_OK;
        }
    }
}

/* Does a control or a reading on a task of its own, as a listener must. */
static inline breaker_status_t drive_new(const breaker_t *breaker, perform_fn perform, void *context, breaker_input_t input) {
    worker_t worker;
    worker_init(&worker, UINT64_MAX, breaker, perform, context);
    breaker_status_t status = drive(&worker, input);
    breaker_task_free(worker.task);
    return status;
}

static inline void ignore_notice(void *context, const breaker_notice_t *notice) { (void)context, (void)notice; }

/* Adds the binding to the options, and returns them. */
static inline breaker_options_t *with_binding(breaker_options_t *options, breaker_binding_t binding) {
    binding.size = sizeof binding;
    binding.notify = binding.notify ? binding.notify : ignore_notice;
    OK(breaker_options_set_binding(options, &binding));
    return options;
}

#endif
