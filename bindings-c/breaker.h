// libbreaker: a circuit breaker with timeouts, retries, a bulkhead and a rate limit.
// Generated from the library's source by `make header-c`. Start at breaker_create and breaker_execute.
//
// - A function that can fail returns a breaker_status_t, and breaker_error_message says why. It then leaves the
//   handle, text or permit that it would have made zeroed. Every _free takes NULL.
// - Every function is thread-safe, but a handle must not be freed while a function is running on it. Handles may be
//   freed in any order. A pointer may be NULL only where that is said.
// - Text is UTF-8 with a closing NUL. Times are milliseconds, or BREAKER_NONE.
// - A callback runs under no lock and may call the library. It must return: no longjmp and no C++ exception.
//   What it is handed lasts until it returns. A `release` callback may be NULL. It gets the context exactly once,
//   when the library is done with it, even if the function that took it failed.
// - Later versions may add constants, and fields at the end of a struct that begins with `size`.

#ifndef BREAKER_H
#define BREAKER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The version of this header. breaker_version gives that of the library.
#define BREAKER_VERSION "0.1.0"
#define BREAKER_VERSION_MAJOR 0
#define BREAKER_VERSION_MINOR 1
#define BREAKER_VERSION_PATCH 0

// A breaker.
typedef struct breaker_t breaker_t;

// No time: no limit, no wait, or not known.
#define BREAKER_NONE -1.0

// How often a binding checks that its runtime still runs, while an attempt has a limit. The time by which a check comes
// late is a pause.
#define BREAKER_PAUSE_CHECK_MS 25

// A duration among the values of `monitor`.
#define BREAKER_AT_MONITOR_DURATION 0

// A duration among the values of `make_rejection`.
#define BREAKER_AT_MAKE_REJECTION_RETRY_AFTER 0

// A duration among the values of `make_timeout`.
#define BREAKER_AT_MAKE_TIMEOUT_ALLOWED 0

// A time among the values of `hold_slot`.
#define BREAKER_AT_HOLD_SLOT_UNTIL 0

// A count among the values of `storage`.
#define BREAKER_AT_STORAGE_AT 0

// A time among the values of `run`.
#define BREAKER_AT_RUN_UNTIL 0

// A duration among the values of `run`.
#define BREAKER_AT_RUN_ALLOWED 1

// A flag among the values of `run`.
#define BREAKER_AT_RUN_MAY_RETRY 2

// A count among the values of `run`.
#define BREAKER_AT_RUN_PROBE 3

// A time among the values of `run`.
#define BREAKER_AT_RUN_RESUME_AT 4

// A time among the values of `wait`.
#define BREAKER_AT_WAIT_UNTIL 0

// A flag among the values of `wait`.
#define BREAKER_AT_WAIT_DELAY 1

// A count among the values of `permit`.
#define BREAKER_AT_PERMIT_TICKET 0

// A time among the values of `permit`.
#define BREAKER_AT_PERMIT_STARTED 1

// A count among the values of `permit`.
#define BREAKER_AT_PERMIT_TAG 2

// A count among the values of `permit`.
#define BREAKER_AT_PERMIT_PROBE 3

// A duration among the values of `fallback`.
#define BREAKER_AT_FALLBACK_ELAPSED 0

// A duration among the values of `fallback`.
#define BREAKER_AT_FALLBACK_ALLOWED 1

// A flag among the values of `fallback`.
#define BREAKER_AT_FALLBACK_LOG_ERROR 2

// A duration among the values of `done`.
#define BREAKER_AT_DONE_ELAPSED 0

// A duration among the values of `done`.
#define BREAKER_AT_DONE_ALLOWED 1

// How long the attempt ran.
#define BREAKER_AT_EVENT_SUCCESS_DURATION 0

// How long the attempt ran.
#define BREAKER_AT_EVENT_FAILURE_DURATION 0

// Whether it ran out of time.
#define BREAKER_AT_EVENT_FAILURE_TIMED_OUT 1

// Whether it had an injected failure or delay.
#define BREAKER_AT_EVENT_FAILURE_INJECTED 2

// How long the attempt ran.
#define BREAKER_AT_EVENT_IGNORED_DURATION 0

// Why the attempt was rejected.
#define BREAKER_AT_EVENT_REJECTED_REASON 0

// When to come back, if known.
#define BREAKER_AT_EVENT_REJECTED_RETRY_AFTER 1

// Whether the attempt ran all the same.
#define BREAKER_AT_EVENT_REJECTED_DRY_RUN 2

// The attempt's number. The first was 1.
#define BREAKER_AT_EVENT_RETRY_ATTEMPT 0

// The wait before the attempt.
#define BREAKER_AT_EVENT_RETRY_DELAY 1

// How the call ended.
#define BREAKER_AT_EVENT_COMPLETED_STATUS 0

// How long the whole call took.
#define BREAKER_AT_EVENT_COMPLETED_DURATION 1

// The time spent in the target.
#define BREAKER_AT_EVENT_COMPLETED_TARGET_DURATION 2

// The attempts that started.
#define BREAKER_AT_EVENT_COMPLETED_ATTEMPTS 3

// How the call hands over its result.
#define BREAKER_AT_EVENT_COMPLETED_FORM 4

// The state before.
#define BREAKER_AT_EVENT_OPENED_PREVIOUS 0

// The option whose rule was met, or another cause.
#define BREAKER_AT_EVENT_OPENED_RULE 1

// Calls in the window.
#define BREAKER_AT_EVENT_OPENED_WINDOW_CALLS 2

// Failures in the window.
#define BREAKER_AT_EVENT_OPENED_WINDOW_FAILURES 3

// Slow calls in the window.
#define BREAKER_AT_EVENT_OPENED_WINDOW_SLOW 4

// Failures in a row.
#define BREAKER_AT_EVENT_OPENED_CONSECUTIVE_FAILURES 5

// The time until the next probe.
#define BREAKER_AT_EVENT_OPENED_RETRY_AFTER 6

// The limit that `adaptive_limit` has found, while it has one.
#define BREAKER_AT_EVENT_OPENED_CONCURRENCY_LIMIT 7

// The share of calls that fail on a good day, as `adaptive_circuit` has learned it.
#define BREAKER_AT_EVENT_OPENED_USUAL_FAILURE_RATE 8

// How long a success takes on a good day, once an adaptive option has learned it.
#define BREAKER_AT_EVENT_OPENED_USUAL_DURATION 9

// The age at which `adaptive_circuit` takes an unanswered call to hang.
#define BREAKER_AT_EVENT_OPENED_OVERDUE_AFTER 10

// The attempt's number. The first was 1.
#define BREAKER_AT_EVENT_HEDGE_ATTEMPT 0

// The wait before the target, or 0.
#define BREAKER_AT_EVENT_INJECTED_DELAY 0

// Whether it then fails in place of the target.
#define BREAKER_AT_EVENT_INJECTED_FAILS 1

// A call in progress, for an event loop or another language. It keeps its breaker alive.
typedef struct breaker_call_t breaker_call_t;

// A clock.
typedef struct breaker_clock_t breaker_clock_t;

// Stops one type of error from flooding a log.
typedef struct breaker_log_guard_t breaker_log_guard_t;

// Options for a breaker or a log guard. Those copy what they need, so one set can serve many.
typedef struct breaker_options_t breaker_options_t;

// Breakers by name, under one configuration.
typedef struct breaker_registry_t breaker_registry_t;

// A listener's place on a breaker or a registry.
typedef struct breaker_subscription_t breaker_subscription_t;

// Carries one call, permit, control or reading at a time, on any breaker that has a binding. It is free when it is
// new, and again after `BREAKER_INSTRUCTION_PERMIT`, `_FALLBACK`, `_DONE` or `_IDLE`. Until then it keeps its breaker
// alive. Any thread may drive it, but only one at a time.
typedef struct breaker_task_t breaker_task_t;

// `BREAKER_OK`; above it, how a protected call ended; below it, a `BREAKER_ERROR_`.
typedef int32_t breaker_status_t;

// What a breaker's state reads. A `BREAKER_STATE_` constant.
typedef int32_t breaker_state_t;

// Why a call was rejected. A `BREAKER_REASON_` constant.
typedef int32_t breaker_reason_t;

// What opened a circuit. A `BREAKER_RULE_` constant.
typedef int32_t breaker_rule_t;

// The kinds of event. One `BREAKER_EVENT_` bit, or several joined by `|`.
typedef uint32_t breaker_event_kind_t;

// `BREAKER_FLAG_` bits.
typedef uint32_t breaker_flags_t;

// That a task is woken, or else that a breaker has events to deliver.
typedef struct {
  size_t size;
  // The id of a task to resume. If it is 0, give `BREAKER_INPUT_DELIVER` for `breaker` to a task.
  uint64_t woken;
  // Lent, and NULL with `woken`.
  const breaker_t *breaker;
} breaker_notice_t;

// Hears what happens outside `breaker_task_drive`: on the library's thread for a store, or in a function such as
// `breaker_configure`. Breakers that have the same function share one numbering of tasks.
typedef void (*breaker_notify_fn)(void *context, const breaker_notice_t *notice);

// Takes a context: to wake a call, or to release the context.
typedef void (*breaker_context_fn)(void *context);

// What a binding does for a breaker.
typedef struct {
  // Set this to `sizeof(breaker_binding_t)`.
  size_t size;
  // The kinds of event that it hears from the start, as for `breaker_events_hear`.
  uint64_t kinds;
  // The bit `1 << method` for each `BREAKER_MONITOR_METHOD_` constant that it hears.
  uint32_t monitor_methods;
  // Any of `BREAKER_FLAG_STATE`, `BREAKER_FLAG_STORAGE` and `BREAKER_FLAG_CAUSES`.
  breaker_flags_t flags;
  breaker_notify_fn notify;
  breaker_context_fn release;
  void *context;
} breaker_binding_t;

// For bindings: `BREAKER_STORAGE_` constants say what a storage is asked to do.
typedef int32_t breaker_storage_action_t;

// For bindings: a request to a custom storage.
typedef struct {
  size_t size;
  breaker_storage_action_t action;
  // In Unix milliseconds.
  uint64_t at_ms;
  void *opaque;
} breaker_storage_job_t;

// For bindings: does a job, and calls `breaker_storage_reply` before it returns.
typedef void (*breaker_storage_fn)(void *context, const breaker_storage_job_t *job);

// How an attempt ended: a `BREAKER_OUTCOME_` constant.
typedef int32_t breaker_outcome_t;

// One run of a target.
typedef struct {
  size_t size;
  // From 1.
  uint64_t number;
  // The time until its limit, or until a nearer one of a target that this thread is inside. Nothing stops a
  // target, so pass this on to whatever it waits for.
  double remaining_ms;
  // A target that fails may set this to the wait that the dependency asked for.
  double retry_after_ms;
} breaker_attempt_t;

// Does the protected work. Values go in and out through the context.
typedef breaker_outcome_t (*breaker_target_fn)(void *context, breaker_attempt_t *attempt);

// How a call ended, or how far it has come.
typedef struct {
  // The call's own status, whatever its fallback made of it.
  breaker_status_t status;
  // Why it, or its last retry, was rejected.
  breaker_reason_t reason;
  // How many attempts were started.
  uint32_t attempts;
  breaker_flags_t flags;
  // After a rejection, when to come back.
  double retry_after_ms;
  // How long the call took. Not known for a quick success that nothing needed to time.
  double elapsed_ms;
  // The time that the last attempt was allowed.
  double timeout_ms;
  uint64_t reserved[3];
} breaker_result_t;

// Answers a failure, a timeout or a rejection. What it returns becomes the status of `breaker_execute`.
typedef breaker_status_t (*breaker_fallback_fn)(void *context, const breaker_result_t *result);

// Permission to make one call. Settle it exactly once, from any thread. It may be moved, but settle no copy as well.
typedef struct {
  uint64_t opaque[4];
} breaker_permit_t;

// How far a breaker acts on its circuit. A `BREAKER_MODE_` constant.
typedef int32_t breaker_mode_t;

// A reading of a breaker. Nothing lowers a total.
typedef struct {
  // Set this first: `breaker_snapshot_t snapshot = {.size = sizeof snapshot};`
  size_t size;
  // The breaker's state.
  breaker_state_t state;
  // The breaker's mode.
  breaker_mode_t mode;
  // How long the open circuit would tell a call to wait, if it rejected one now.
  double retry_after_ms;
  // Attempts that have started and are not settled.
  uint64_t in_flight;
  // Calls that wait for a slot or for the rate limit.
  uint64_t queued;
  // Failures since the last success.
  uint64_t consecutive_failures;
  // Calls in the window.
  uint64_t window_calls;
  // Failures in the window.
  uint64_t window_failures;
  // Slow calls in the window.
  uint64_t window_slow;
  // The total of successful attempts.
  uint64_t successes;
  // The total of failed attempts, timeouts included.
  uint64_t failures;
  // The total of attempts that timed out.
  uint64_t timeouts;
  // The total of attempts that counted for nothing.
  uint64_t ignored;
  // The total of rejections, those of a dry run included.
  uint64_t rejected;
  // The total of attempts that followed a failure of their call.
  uint64_t retries;
  // The total of fallbacks used.
  uint64_t fallbacks;
  // The total of attempts that started beside a running one.
  uint64_t hedges;
  // The total of attempts that were given an injected failure.
  uint64_t injected_failures;
  // The total of attempts that were given an injected delay.
  uint64_t injected_delays;
  // What opened the circuit, unless it is closed.
  breaker_rule_t rule;
  // The limit that `adaptive_limit` has found, while it has one. Otherwise -1.
  int64_t concurrency_limit;
  // The share of calls that fail on a good day, as `adaptive_circuit` has learned it. From 0
  // to 1, or `BREAKER_NONE`.
  double usual_failure_rate;
  // How long a success takes on a good day, once an adaptive option has learned it.
  double usual_duration_ms;
  // The age at which `adaptive_circuit` takes an unanswered call to hang.
  double overdue_after_ms;
} breaker_snapshot_t;

// What an option's value is: a `BREAKER_TYPE_` constant.
typedef int32_t breaker_type_t;

// The effective value of one option.
typedef struct {
  size_t size;
  const char *key;
  // As a config file spells it.
  const char *text;
  // A count, a share from 0 to 1, a factor, milliseconds, or 1 for true. Otherwise 0.
  double number;
  breaker_type_t type;
} breaker_option_t;

// Takes one option.
typedef void (*breaker_option_fn)(void *context, const breaker_option_t *option);

// Something that happened. A field that does not apply is 0, NULL or `BREAKER_NONE`.
typedef struct {
  size_t size;
  breaker_event_kind_t kind;
  breaker_flags_t flags;
  // Of `rejected`.
  breaker_reason_t reason;
  // Of `completed`.
  breaker_status_t status;
  // Of `retry`, `hedge` and `completed`: the attempts started so far.
  uint64_t attempts;
  // The breaker's name.
  const char *breaker;
  const char *command;
  // The name of the shared bulkhead that the breaker uses.
  const char *bulkhead;
  // Of `opened`: what opened the circuit, such as "failure_rate".
  const char *rule;
  // Of `opened`, `rejected` and `store_error`: a line for people.
  const char *message;
  // Of the attempt; of the whole call for `completed`; of the delay for `retry` and `injected`.
  double duration_ms;
  // Of `completed`: the time spent in the target.
  double target_duration_ms;
  // Of `rejected` and `opened`.
  double retry_after_ms;
  // This and the rest are of `opened`: the state before, and the figures that met the rule.
  breaker_state_t previous;
  uint64_t window_calls;
  uint64_t window_failures;
  uint64_t window_slow;
  uint64_t consecutive_failures;
  // What the adaptive options had found, as in `breaker_snapshot_t`. A limit that does not apply is -1.
  int64_t concurrency_limit;
  double usual_failure_rate;
  double usual_duration_ms;
  double overdue_after_ms;
} breaker_event_t;

// Hears an event, on the thread that caused it, or on the library's own if it came from a store. Changes of state
// come in the order that they happened, so one may be left to a thread that is still telling of the one before.
typedef void (*breaker_listener_fn)(void *context, const breaker_event_t *event);

// The language of a config: a `BREAKER_FORMAT_` constant.
typedef int32_t breaker_format_t;

// One of a registry's breakers.
typedef struct {
  size_t size;
  const char *name;
  // Lent: do not free it.
  const breaker_t *breaker;
} breaker_member_t;

// Takes one breaker.
typedef void (*breaker_member_fn)(void *context, const breaker_member_t *member);

// A reading of a shared bulkhead. A limit that is off is -1.
typedef struct {
  size_t size;
  const char *name;
  uint64_t in_flight;
  uint64_t queued;
  int64_t max_concurrent;
  int64_t max_queue;
  int64_t shed_above;
  double max_wait_ms;
  // The limit that `adaptive_limit` has found, while it has one.
  int64_t concurrency_limit;
  bool adaptive_limit;
} breaker_bulkhead_t;

// Takes one shared bulkhead.
typedef void (*breaker_bulkhead_fn)(void *context, const breaker_bulkhead_t *bulkhead);

// What a log guard has seen of one type of error.
typedef struct {
  size_t size;
  const char *type;
  // Every occurrence.
  uint64_t count;
  // Those that were not logged.
  uint64_t suppressed;
  // When the latest quiet periods began, oldest first, in Unix milliseconds.
  const uint64_t *triggered;
  size_t triggered_count;
  // Whether a quiet period is running.
  bool quiet;
} breaker_log_entry_t;

// Takes the history of one type of error.
typedef void (*breaker_log_entry_fn)(void *context, const breaker_log_entry_t *entry);

// Gives the milliseconds since any fixed start, from any thread. Time that steps back stands still.
typedef double (*breaker_now_fn)(void *context);

// What the driver of a call does next: a `BREAKER_ACTION_` constant.
typedef int32_t breaker_action_t;

// What to do next for a call.
typedef struct {
  breaker_action_t action;
  double time_ms;
  // Unless `BREAKER_NONE`, the target just reported with `BREAKER_OUTCOME_RUNS_ON` keeps its slot.
  // Call `breaker_overrun_end` once, when it ends or after this long.
  double overrun_ms;
  breaker_result_t result;
} breaker_step_t;

// A `BREAKER_INPUT_` constant. Each names the fields that it reads. Those up to `BREAKER_INPUT_RELEASE` begin
// something: they also read `breaker`, and need a task that is free.
typedef int32_t breaker_input_kind_t;

// A `BREAKER_ANSWER_` constant.
typedef int32_t breaker_answer_t;

// What you want of a task, or your reply to its last instruction. Only the fields that `kind` names are read.
typedef struct {
  // Set this to `sizeof(breaker_input_t)`.
  size_t size;
  breaker_input_kind_t kind;
  // `BREAKER_FLAG_FALLBACK`, `BREAKER_FLAG_RETURNING` or 0. A call may add `BREAKER_FLAG_RETRIES`, `_HEDGES`
  // and `_BODY`.
  breaker_flags_t flags;
  const breaker_t *breaker;
  breaker_outcome_t outcome;
  uint32_t attempt;
  double time_ms;
  const char *text;
  // In your memory. Its last word is 0 unless it holds a permit, so zero that when you move one out.
  breaker_permit_t *permit;
  uint32_t id;
  breaker_answer_t answer;
  const uint64_t *failures_ms;
  size_t failure_count;
  // The latest failure of all, or negative if the storage is empty.
  int64_t last_ms;
  // If this is begun inside an attempt on the same breaker: the `probe` of that attempt's run or permit instruction.
  // Otherwise 0 or `BREAKER_NONE`. One that is out of date does no harm.
  double probe;
  // The longest pause of your runtime during the attempt, or 0. Give 0 on a clock that is not real.
  double pause_ms;
  // With `BREAKER_FLAG_RETRIES`: the call's own, as its caller gave them. The library checks the number.
  double retries;
  // The allowance of a call that took its ticket in the memory of `breaker_lane_locate`. Otherwise 0 or
  // `BREAKER_NONE`.
  double allowed_ms;
} breaker_input_t;

// The kinds of instruction. A `BREAKER_INSTRUCTION_` constant.
typedef int32_t breaker_instruction_kind_t;

// Which of the errors that a host holds an instruction is about. A `BREAKER_ERROR_SOURCE_`
// constant.
typedef int32_t breaker_error_source_t;

// Which command an event carries. A `BREAKER_COMMAND_SOURCE_` constant.
typedef int32_t breaker_command_source_t;

// `length` bytes and a NUL, at `text + offset` of the output. A text that does not apply is empty.
typedef struct {
  uint32_t offset;
  uint32_t length;
} breaker_text_t;

// One thing for a binding to do. A list holds only kinds that you know, or that you have asked for by a later option.
typedef struct {
  breaker_instruction_kind_t kind;
  // The method, reason, status or injection. Of an event: its `BREAKER_EVENT_` bit is `1 << detail`.
  int32_t detail;
  // The attempt that it is about, from 1; for a call that is over, the last.
  uint32_t attempt;
  breaker_error_source_t error;
  breaker_command_source_t command_source;
  uint32_t reserved;
  // The task to wake, or the slot that is held.
  uint64_t id;
  // Of an error to make, an injected failure, and the events `opened`, `rejected` and `store_error`: a line for people.
  breaker_text_t message;
  // Of a rejection to make: the breaker's summary at that moment.
  breaker_text_t summary;
  // Of an event that another call caused.
  breaker_text_t command;
  // Of an event: the shared bulkhead that the breaker uses.
  breaker_text_t bulkhead;
  // At the `BREAKER_AT_` positions. A duration is milliseconds, a time is milliseconds from now, a flag is 0 or 1,
  // a share is from 0 to 1, a word is its constant, and what does not apply or never comes is `BREAKER_NONE`.
  double values[11];
} breaker_instruction_t;

// Where instructions go. Set the first six fields once, and use it again and again.
typedef struct {
  // `sizeof(breaker_output_t)`.
  size_t size;
  // `sizeof(breaker_instruction_t)`.
  size_t instruction_size;
  breaker_instruction_t *instructions;
  // 1 or more. 16 is seldom too few.
  size_t capacity;
  // NULL if you want no texts.
  char *text;
  // 1024 or more. A text is cut only if those of one instruction do not fit in all of it.
  size_t text_capacity;
  // How many instructions were written.
  size_t count;
  // Not 0 if the list goes on: do these, and then give `BREAKER_INPUT_MORE`.
  uint32_t more;
  uint32_t reserved;
} breaker_output_t;

// A method of a custom state. A `BREAKER_STATE_METHOD_` constant.
typedef int32_t breaker_state_method_t;

// A method of a monitor. A `BREAKER_MONITOR_METHOD_` constant.
typedef int32_t breaker_monitor_method_t;

// What a custom storage is asked to do. A `BREAKER_STORAGE_METHOD_` constant.
typedef int32_t breaker_storage_method_t;

// What a host does in place of running the target. A `BREAKER_INJECTION_` constant.
typedef int32_t breaker_injection_t;

// How a call hands over its result. A `BREAKER_FORM_` constant.
typedef int32_t breaker_form_t;

// It worked.
#define BREAKER_OK 0

// The target failed.
#define BREAKER_FAILED 1

// The target ran out of time.
#define BREAKER_TIMED_OUT 2

// The caller gave up.
#define BREAKER_CANCELLED 3

// The breaker refused the call.
#define BREAKER_REJECTED 4

// An option, a name or a configuration was refused, and nothing of it was applied.
#define BREAKER_ERROR_CONFIG -1

// A pointer was NULL.
#define BREAKER_ERROR_NULL -2

// A text was not UTF-8.
#define BREAKER_ERROR_UTF8 -3

// An unknown constant, a bad time, another breaker's permit, or a call or task driven out of turn.
#define BREAKER_ERROR_ARGUMENT -4

// The permit was already settled, or the call already done.
#define BREAKER_ERROR_SETTLED -5

// A bug in the library. Please report it.
#define BREAKER_ERROR_PANIC -6

// Calls go through.
#define BREAKER_STATE_CLOSED 0

// Calls are rejected.
#define BREAKER_STATE_OPEN 1

// Only probes go through.
#define BREAKER_STATE_HALF_OPEN 2

// Everything applies.
#define BREAKER_MODE_ENFORCE 0

// Rejections are counted and reported, and the calls run all the same.
#define BREAKER_MODE_DRY_RUN 1

// Every call is rejected.
#define BREAKER_MODE_FORCE_OPEN 2

// The circuit is left out; limits, timeouts and retries apply.
#define BREAKER_MODE_FORCE_CLOSED 3

// Only fallbacks apply.
#define BREAKER_MODE_DISABLED 4

// It was not rejected.
#define BREAKER_REASON_NONE 0

// The circuit is open, or all its probes are running.
#define BREAKER_REASON_OPEN 1

// No slot is free.
#define BREAKER_REASON_BULKHEAD 2

// The rate limit is spent.
#define BREAKER_REASON_RATE_LIMIT 3

// `max_wait` or the deadline passed in the queue.
#define BREAKER_REASON_QUEUE_TIMEOUT 4

// The queue is longer than `shed_above`.
#define BREAKER_REASON_SHED 5

// The circuit has just closed and admits only a share of calls.
#define BREAKER_REASON_RAMP_UP 6

// The circuit is closed.
#define BREAKER_RULE_NONE -1

// The rule of the option `failure_rate` was met.
#define BREAKER_RULE_FAILURE_RATE 0

// The rule of the option `failing_for` was met.
#define BREAKER_RULE_FAILING_FOR 1

// The rule of the option `slow_call_rate` was met.
#define BREAKER_RULE_SLOW_CALL_RATE 2

// The rule of the option `consecutive_failures` was met.
#define BREAKER_RULE_CONSECUTIVE_FAILURES 3

// The rule of the option `failure_count` was met.
#define BREAKER_RULE_FAILURE_COUNT 4

// Probes failed.
#define BREAKER_RULE_REOPEN_AFTER 5

// Every slot is taken.
#define BREAKER_RULE_OPEN_AT_CAPACITY 6

// Someone called `trip`.
#define BREAKER_RULE_TRIP 7

// The mode is `force_open`.
#define BREAKER_RULE_FORCE_OPEN 8

// A custom state said so.
#define BREAKER_RULE_CUSTOM_STATE 9

// The fleet opened.
#define BREAKER_RULE_FLEET 10

// `adaptive_circuit` saw more failures than the dependency's usual ones explain.
#define BREAKER_RULE_FAILURE_SCORE 11

// `adaptive_circuit` saw calls stay unanswered for far longer than usual.
#define BREAKER_RULE_HANG 12

// An attempt was admitted.
#define BREAKER_EVENT_STARTED 1

// An attempt succeeded.
#define BREAKER_EVENT_SUCCESS 2

// An attempt failed or timed out.
#define BREAKER_EVENT_FAILURE 4

// An attempt counted for nothing.
#define BREAKER_EVENT_IGNORED 8

// An attempt was rejected, or would have been.
#define BREAKER_EVENT_REJECTED 16

// An attempt was admitted after the call had failed.
#define BREAKER_EVENT_RETRY 32

// A fallback was used.
#define BREAKER_EVENT_FALLBACK 64

// A whole call ended.
#define BREAKER_EVENT_COMPLETED 128

// The state became open.
#define BREAKER_EVENT_OPENED 256

// The first probe was admitted.
#define BREAKER_EVENT_HALF_OPENED 512

// The state became closed.
#define BREAKER_EVENT_CLOSED 1024

// The store or a custom storage failed.
#define BREAKER_EVENT_STORE_ERROR 2048

// An attempt was admitted beside one that is still running.
#define BREAKER_EVENT_HEDGE 4096

// An attempt that has just started gets an injected delay, an injected failure, or both.
#define BREAKER_EVENT_INJECTED 8192

// Every kind, and those of later versions.
#define BREAKER_EVENT_ALL 65535

// Of a `rejected` event: the call ran all the same.
#define BREAKER_FLAG_DRY_RUN 1

// Of a result: the fallback answers. To begin a call: there is a fallback.
#define BREAKER_FLAG_FALLBACK 2

// To begin a call, and of its `completed` event: the caller gets a result, and never a fallback.
#define BREAKER_FLAG_RETURNING 4

// Of a `failure` event: it was a timeout.
#define BREAKER_FLAG_TIMED_OUT 8

// Of a result: the attempt that is to run could be retried.
#define BREAKER_FLAG_MAY_RETRY 16

// For bindings, of a result: a custom state is to track the attempt that starts.
#define BREAKER_FLAG_JUDGED 32

// For bindings, of a result: the attempt just reported counted as a success.
#define BREAKER_FLAG_COUNTED_SUCCESS 64

// For bindings, of a result: it counted as a failure. With neither bit it was ignored. After a begin or a resume, this
// is about an attempt whose failure or timeout was injected.
#define BREAKER_FLAG_COUNTED_FAILURE 128

// Of a binding: it has a custom state.
#define BREAKER_FLAG_STATE 256

// Of a binding: it has a custom storage.
#define BREAKER_FLAG_STORAGE 512

// Of a binding: it knows `BREAKER_INSTRUCTION_KEEP_CAUSE`, which no other is given.
#define BREAKER_FLAG_CAUSES 1024

// Of a result: the last attempt's failure or timeout was injected, so its target did not run. Of a `failure` event: the
// attempt had an injected failure or delay.
#define BREAKER_FLAG_INJECTED 2048

// Of an `injected` event: the attempt fails in place of its target.
#define BREAKER_FLAG_FAILS 4096

// Of `BREAKER_INPUT_CALL`: the call has its own `retries`.
#define BREAKER_FLAG_RETRIES 8192

// Of `BREAKER_INPUT_CALL`: you can run several of its attempts at once, so `hedge_after` applies.
#define BREAKER_FLAG_HEDGES 16384

// Of a task's call: a body may follow its success. Each drive that gives a run then writes that attempt's receipt to
// the input's `permit`, for `BREAKER_INPUT_BODY`. A receipt holds nothing, and must not be settled.
#define BREAKER_FLAG_BODY 32768

// The dependency worked.
#define BREAKER_OUTCOME_SUCCESS 0

// It failed, and the call may be retried.
#define BREAKER_OUTCOME_FAILURE 1

// It failed, and the call must not be retried.
#define BREAKER_OUTCOME_FINAL_FAILURE 2

// The call failed for a cause that says nothing about the dependency: no count, retry or fallback.
#define BREAKER_OUTCOME_IGNORED 3

// The attempt was stopped because its time ran out, and the call may be retried.
#define BREAKER_OUTCOME_TIMED_OUT 4

// The caller gave up: no retry or fallback. It counts as a timeout only if the dependency seems hung.
#define BREAKER_OUTCOME_CANCELLED 5

// As `BREAKER_OUTCOME_TIMED_OUT`, but the call must not be retried.
#define BREAKER_OUTCOME_FINAL_TIMEOUT 6

// The caller gave up because of a timeout of its own, so it always counts as one.
#define BREAKER_OUTCOME_CALLER_TIMED_OUT 7

// It failed on your own side, as with a breaker's rejection or a full pool. That counts as ignored, but the call may be
// retried and falls back. A wait that it asks for only delays the retry.
#define BREAKER_OUTCOME_REFUSED 8

// As `BREAKER_OUTCOME_REFUSED`, but the call must not be retried.
#define BREAKER_OUTCOME_FINAL_REFUSAL 9

// Add this, with `|`, to a timeout that you report while its target is still running. It may keep its slot.
#define BREAKER_OUTCOME_RUNS_ON 256

// Add this, with `|`, to a refusal if this same breaker rejected the inner call for being open. If the attempt was a
// probe, later ones get room for that call.
#define BREAKER_OUTCOME_OWN_CIRCUIT 512

#define BREAKER_TYPE_OFF 0

#define BREAKER_TYPE_TEXT 1

#define BREAKER_TYPE_BOOLEAN 2

#define BREAKER_TYPE_COUNT 3

// A share, or a factor such as `retry_factor`.
#define BREAKER_TYPE_SHARE 4

#define BREAKER_TYPE_DURATION 5

#define BREAKER_FORMAT_TOML 0

#define BREAKER_FORMAT_JSON 1

#define BREAKER_FORMAT_YAML 2

// Run the target, for at most `time_ms`, then call `breaker_call_report`.
#define BREAKER_ACTION_RUN 0

// Call `breaker_call_resume` when woken, or after `time_ms`, which may be 0 or `BREAKER_NONE`.
#define BREAKER_ACTION_WAIT 1

// The same, where only time is waited for: a retry delay, an injected delay or the rate limit.
#define BREAKER_ACTION_DELAY 2

// The call is over. Run the fallback if the result has `BREAKER_FLAG_FALLBACK`.
#define BREAKER_ACTION_DONE 3

// Add a failure at `at_ms`.
#define BREAKER_STORAGE_FAIL 0

// Forget every failure.
#define BREAKER_STORAGE_CLEAR 1

// Reply with the failures since `at_ms`, and the latest of all.
#define BREAKER_STORAGE_READ 2

// A whole call: `text` is its command or NULL, `time_ms` its timeout or `BREAKER_NONE`, `flags`, `probe`,
// and with its flag `retries`.
#define BREAKER_INPUT_CALL 0

// A call that entered the lane and has not ended there: `permit`, `flags`, `allowed_ms`, and with its flag `retries`.
// For its first attempt it reads `outcome` and `time_ms` as a report does, and `pause_ms` if that had a limit.
#define BREAKER_INPUT_ADOPT 1

// Asks for a permit: `probe`. The drive that gives the instruction writes the permit to `permit`, so set that in each
// input until then.
#define BREAKER_INPUT_START 2

// Settles `permit`, on any task: `outcome` and `time_ms`, as in a report.
#define BREAKER_INPUT_SETTLE 3

// A user of permits has answered with a fallback.
#define BREAKER_INPUT_FALLBACK 4

// Closes the circuit and empties its window.
#define BREAKER_INPUT_RESET 5

// Opens the circuit for `time_ms`, or for `open_for` if that is `BREAKER_NONE`.
#define BREAKER_INPUT_TRIP 6

// Brings the breaker up to date with its custom state or storage, before you read it.
#define BREAKER_INPUT_READ 7

// The same, and has a custom state give its summary.
#define BREAKER_INPUT_SUMMARY 8

// Takes the events that a notice told of.
#define BREAKER_INPUT_DELIVER 9

// Frees the slot `id` of `BREAKER_INSTRUCTION_HOLD_SLOT`. A second time does nothing.
#define BREAKER_INPUT_RELEASE 10

// Says how the attempt `attempt` ended: `outcome`, `pause_ms`, and in `time_ms` the wait that a failing dependency
// asked for or `BREAKER_NONE`. The two outcomes in which the caller gives up end the whole call, even one that waits.
#define BREAKER_INPUT_REPORT 11

// Carries on after a wait, or at a run's `resume_at`. Coming early does no harm.
#define BREAKER_INPUT_RESUME 12

// Replies to `BREAKER_INSTRUCTION_LOCK_STATE` or `_ASK_STATE` with `answer`.
#define BREAKER_INPUT_ANSWER 13

// Replies to `BREAKER_INSTRUCTION_STORAGE`: `text` is an error or NULL, and a read gives the last three fields.
#define BREAKER_INPUT_STORED 14

// Replies to `BREAKER_INSTRUCTION_CONFIRM`.
#define BREAKER_INPUT_CONFIRM 15

// Asks for the next part of a list, after an output with `more`.
#define BREAKER_INPUT_MORE 16

// For a binding that has lost its place, as after a stack overflow; allowed at any time and any number of times. Let
// go of the custom state first. The task gives back all that it holds, whether or not you saw its last output: that
// output's wakes come again, a slot that it held is freed, and a permit that it granted is taken back if `permit`
// still holds it. Its events do not come again. Follow the instructions as usual; they end with done or idle.
#define BREAKER_INPUT_ABANDON 17

// Says that the body of a response broke after its call had ended as a success. It reads `breaker`, and needs a task
// that is free. It uses up `permit`, the attempt's receipt, and reads `pause_ms` and `outcome`: a failure, a timeout,
// or cancelled, with in `time_ms` how long the caller had waited for the next piece.
#define BREAKER_INPUT_BODY 18

// As `BREAKER_INPUT_ADOPT`, but it reads nothing of the first attempt's end. The list ends with that attempt's run
// instruction, which says whether it may be retried. A report comes next.
#define BREAKER_INPUT_ADOPT_RUNNING 19

#define BREAKER_ANSWER_NO 0

#define BREAKER_ANSWER_YES 1

// The state's method failed. The library knows what to assume.
#define BREAKER_ANSWER_FAILED 2

// Resume the task `id` if it is waiting, or as soon as it is. Wakes come first in a list. One may be stale, or come
// before the woken task's thread has seen its wait, so keep it as a flag.
#define BREAKER_INSTRUCTION_WAKE -1

// Whether the circuit is open.
#define BREAKER_STATE_METHOD_IS_OPENED 0

// Whether one call may pass although it is open.
#define BREAKER_STATE_METHOD_CAN_PERFORM_HEALTH_CHECK 1

// The state in words. Keep them for the summary, or for the rejection that follows.
#define BREAKER_STATE_METHOD_GET_SUMMARY 2

// Closes the circuit.
#define BREAKER_STATE_METHOD_RESET 3

// An attempt starts. Keep the token that it gives, under the attempt's number.
#define BREAKER_STATE_METHOD_TRACK_START 4

// The attempt succeeded. It takes the token.
#define BREAKER_STATE_METHOD_TRACK_SUCCESS 5

// The attempt failed. It takes the token and the error.
#define BREAKER_STATE_METHOD_TRACK_FAILURE 6

// The attempt said nothing about the dependency. It takes the token.
#define BREAKER_STATE_METHOD_TRACK_IGNORED 7

// A fallback answers. It takes the error.
#define BREAKER_STATE_METHOD_TRACK_FALLBACK 8

// An attempt succeeded. It takes the duration.
#define BREAKER_MONITOR_METHOD_LOG_SUCCESS 0

// An attempt failed or timed out. It takes the duration.
#define BREAKER_MONITOR_METHOD_LOG_FAILURE 1

// The circuit is no longer closed.
#define BREAKER_MONITOR_METHOD_LOG_OPENED 2

// The circuit has closed.
#define BREAKER_MONITOR_METHOD_LOG_CLOSED 3

// A fallback has kept an error from the caller. It takes the error.
#define BREAKER_MONITOR_METHOD_LOG_ERROR 4

// Add a failure at the given time.
#define BREAKER_STORAGE_METHOD_FAIL 0

// Forget every failure.
#define BREAKER_STORAGE_METHOD_CLEAR 1

// Give the failures since the given time, and the latest of all.
#define BREAKER_STORAGE_METHOD_READ 2

// There is no error.
#define BREAKER_ERROR_SOURCE_NONE 0

// The one that the numbered attempt ended with, or that the caller cancelled with.
#define BREAKER_ERROR_SOURCE_REPORTED 1

// The rejection or timeout that the host was last told to make.
#define BREAKER_ERROR_SOURCE_MADE 2

// What the storage has just thrown, or else a new error with the event's message.
#define BREAKER_ERROR_SOURCE_STORAGE 3

// Nothing: it runs the target.
#define BREAKER_INJECTION_NONE 0

// It makes an injected error, and goes on as if the target had thrown that.
#define BREAKER_INJECTION_FAILURE 1

// An injected delay has used up the attempt's time, so it reports a timeout.
#define BREAKER_INJECTION_TIMEOUT 2

// No command caused it.
#define BREAKER_COMMAND_SOURCE_NONE 0

// That of the call which delivers it.
#define BREAKER_COMMAND_SOURCE_OWN 1

// That of another call, which comes with the event as text.
#define BREAKER_COMMAND_SOURCE_OTHER 2

// Hand an event to the listeners. Its values are the event's fields.
#define BREAKER_INSTRUCTION_EVENT 0

// Call a method of the monitor.
#define BREAKER_INSTRUCTION_MONITOR 1

// Call a method of the custom state.
#define BREAKER_INSTRUCTION_TELL_STATE 2

// Let go of the custom state.
#define BREAKER_INSTRUCTION_UNLOCK_STATE 3

// Make the error for a rejection, and keep it. One for an open circuit has the kept cause.
#define BREAKER_INSTRUCTION_MAKE_REJECTION 4

// Make the error for a timeout, and keep it.
#define BREAKER_INSTRUCTION_MAKE_TIMEOUT 5

// Stop the attempt, as far as that is possible.
#define BREAKER_INSTRUCTION_CANCEL 6

// The attempt runs on and keeps its slot. Report the end of that once: when the attempt
// ends, or at this time.
#define BREAKER_INSTRUCTION_HOLD_SLOT 7

// Take the custom state's lock, and answer yes. Answer no if this thread already holds it.
#define BREAKER_INSTRUCTION_LOCK_STATE 8

// Call a method of the custom state, and answer with what it says.
#define BREAKER_INSTRUCTION_ASK_STATE 9

// Do a job on the custom storage, and reply. The time is in Unix milliseconds.
#define BREAKER_INSTRUCTION_STORAGE 10

// Confirm that the events so far have been delivered.
#define BREAKER_INSTRUCTION_CONFIRM 11

// Run the target, and report how the attempt ends. With `probe`, calls that the target
// makes through the same breaker are to name that ticket. With `resume_at`, resume at that
// time if no attempt has ended. Other attempts may then run beside this one, and one that
// is running already is not run again.
#define BREAKER_INSTRUCTION_RUN 12

// Resume at this time, or sooner if woken. With `delay` only time is waited for, which a
// blocking host skips on a manual clock.
#define BREAKER_INSTRUCTION_WAIT 13

// Give the caller a permit.
#define BREAKER_INSTRUCTION_PERMIT 14

// The call is over, and its fallback answers. With `log_error`, give the monitor the error
// once the fallback has given a value.
#define BREAKER_INSTRUCTION_FALLBACK 15

// The call is over, or the permit refused. The caller gets the error, or else the last
// attempt's value.
#define BREAKER_INSTRUCTION_DONE 16

// Nothing is left to do.
#define BREAKER_INSTRUCTION_IDLE 17

// Keep the error with the breaker, as the failure that opened its circuit. With no error,
// drop the one that is kept.
#define BREAKER_INSTRUCTION_KEEP_CAUSE 18

// It returns the value and throws the error.
#define BREAKER_FORM_THROW 0

// It returns a result either way.
#define BREAKER_FORM_RETURN 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "1.2.3".
const char *breaker_version(void);

// Explains this thread's latest status other than `BREAKER_OK`, a rejection included. Never NULL.
// The text lasts until this thread next calls the library.
const char *breaker_error_message(void);

// Frees a text that a function gave through a `char **`.
void breaker_text_free(char *text);

// A word for a status, such as "timed_out". Like the next four, a static text, and "unknown" for any other number.
const char *breaker_status_name(breaker_status_t status);

// A word for a state, such as "half_open".
const char *breaker_state_name(breaker_state_t state);

// A word for a reason, such as "rate_limit".
const char *breaker_reason_name(breaker_reason_t reason);

// A word for a rule, such as "failure_rate".
const char *breaker_rule_name(breaker_rule_t rule);

// A word for one kind of event, such as "opened".
const char *breaker_event_name(breaker_event_kind_t kind);

// Makes an empty set of options.
breaker_status_t breaker_options_create(breaker_options_t **out);

// Adds an option as a config file spells it: `breaker_options_set(options, "open_for", "30s")`.
// Keys and values are checked together, by the function that uses the options.
breaker_status_t breaker_options_set(const breaker_options_t *options, const char *key, const char *value);

// Adds an option as a number: a count, a share from 0 to 1, or milliseconds.
breaker_status_t breaker_options_set_number(const breaker_options_t *options, const char *key, double value);

// Gives what is made from these options a clock other than the system's.
breaker_status_t breaker_options_set_clock(const breaker_options_t *options, const breaker_clock_t *clock);

// Hands a new breaker over to a binding, which drives it with `breaker_task_drive`. Functions that would call its
// listeners themselves then refuse it, and a registry's subscriptions do not hear it. These go on working:
// `breaker_configure`, `breaker_lane_enter`, `breaker_lane_leave`, those of a registry, and those that read.
breaker_status_t breaker_options_set_binding(const breaker_options_t *options, const breaker_binding_t *binding);

// For bindings that use no tasks: has a custom state decide in place of a new breaker's circuit.
breaker_status_t breaker_options_set_state(const breaker_options_t *options);

// For bindings that use no tasks: gives a new breaker a custom storage, which is first read when the breaker is used.
breaker_status_t breaker_options_set_storage(const breaker_options_t *options,
                                             breaker_storage_fn storage,
                                             breaker_context_fn release,
                                             void *context);

// Frees the options.
void breaker_options_free(breaker_options_t *options);

// Makes a breaker. `options` may be NULL.
breaker_status_t breaker_create(const char *name, const breaker_options_t *options, breaker_t **out);

// Frees the handle. Its permits need not be settled first, unless they hold a slot of a registry's shared bulkhead.
void breaker_free(breaker_t *breaker);

// Merges these options with those given before, and applies them at once. The state and the counts stay.
breaker_status_t breaker_configure(const breaker_t *breaker, const breaker_options_t *options);

// Closes the circuit and empties its window. In any mode, this reaches its fleet.
breaker_status_t breaker_reset(const breaker_t *breaker);

// Opens the circuit now, for `duration_ms`, or for `open_for` if that is `BREAKER_NONE`. In any mode, this reaches its
// fleet.
breaker_status_t breaker_trip(const breaker_t *breaker, double duration_ms);

// Runs `target` on this thread under the breaker, with its queue, retries and delays. A healthy call allocates
// nothing. A target that ends late is counted as a timeout, but its outcome stands: a late failure gets its retries and
// the fallback. While a probe's target runs, this thread's calls through the same breaker are part of that probe.
// The call is never hedged.
//
// Returns the call's status, or the fallback's if that ran. `fallback` and `result` may be NULL.
breaker_status_t breaker_execute(const breaker_t *breaker,
                                 breaker_target_fn target,
                                 breaker_fallback_fn fallback,
                                 void *context,
                                 breaker_result_t *result);

// As `breaker_execute`, with a label for events and metrics (or NULL), and the call's own timeout (or
// `BREAKER_NONE`, for the command's or the breaker's). A timeout of 0 has expired already.
breaker_status_t breaker_command_execute(const breaker_t *breaker,
                                         const char *command,
                                         double timeout_ms,
                                         breaker_target_fn target,
                                         breaker_fallback_fn fallback,
                                         void *context,
                                         breaker_result_t *result);

// As `breaker_command_execute`, with the call's own `retries` (or `BREAKER_NONE`, for the command's or the breaker's).
breaker_status_t breaker_execute_with_retries(const breaker_t *breaker,
                                              const char *command,
                                              double timeout_ms,
                                              int64_t retries,
                                              breaker_target_fn target,
                                              breaker_fallback_fn fallback,
                                              void *context,
                                              breaker_result_t *result);

// Asks for a permit, for a call that you run yourself. It never waits or allocates, and the call has no timeout or retry.
//
// Returns `BREAKER_OK` with a permit, or `BREAKER_REJECTED` with the details in `result`, which may be NULL.
breaker_status_t breaker_permit_start(const breaker_t *breaker,
                                      breaker_permit_t *permit,
                                      breaker_result_t *result);

// Settles a permit: the dependency worked.
breaker_status_t breaker_permit_success(const breaker_t *breaker, breaker_permit_t *permit);

// Settles a permit: the dependency failed. `retry_after_ms` is the wait that it asked for, or `BREAKER_NONE`.
breaker_status_t breaker_permit_failure(const breaker_t *breaker, breaker_permit_t *permit, double retry_after_ms);

// Settles a permit: the call says nothing about the dependency, as when another breaker has rejected it.
breaker_status_t breaker_permit_ignore(const breaker_t *breaker, breaker_permit_t *permit);

// Runs `work` on this thread as part of the permit's call, and leaves the permit unsettled. If that call is a probe,
// the calls and permits that `work` begins on the same breaker are part of the probe, and the circuit lets them in.
breaker_status_t breaker_permit_within(const breaker_t *breaker,
                                       breaker_permit_t *permit,
                                       breaker_context_fn work,
                                       void *context);

// Notes that a user of permits answered with a fallback.
breaker_status_t breaker_fallback_record(const breaker_t *breaker);

// Reads the state.
breaker_status_t breaker_state_read(const breaker_t *breaker, breaker_state_t *state);

// Reads the state and the counts at one moment. `size` becomes the number of bytes written.
breaker_status_t breaker_snapshot_read(const breaker_t *breaker, breaker_snapshot_t *snapshot);

// Gives one line for people: the state, the figures behind it, and who opened its fleet. Free it with
// `breaker_text_free`.
breaker_status_t breaker_summary_read(const breaker_t *breaker, char **out);

// Gives the message of an attempt that timed out after `allowed_ms`, for a caller that runs the timer and makes the
// error itself. Free it with `breaker_text_free`.
breaker_status_t breaker_timeout_message(const breaker_t *breaker, double allowed_ms, char **out);

// Hands each of the breaker's effective options to `visitor`.
breaker_status_t breaker_options_visit(const breaker_t *breaker, breaker_option_fn visitor, void *context);

// Calls `listener` for each event of these `kinds`. Kinds that nobody hears cost nothing.
// With `out` NULL the listener stays for as long as the breaker.
breaker_status_t breaker_events_subscribe(const breaker_t *breaker,
                                          breaker_event_kind_t kinds,
                                          breaker_listener_fn listener,
                                          breaker_context_fn release,
                                          void *context,
                                          breaker_subscription_t **out);

// Unsubscribes, and may be called from the listener itself. Another thread may still be inside the listener, so
// free its context in `release`.
void breaker_subscription_free(breaker_subscription_t *subscription);

// Makes a registry from the text of a config. `config` and `clock` may be NULL.
breaker_status_t breaker_registry_create(const char *config,
                                         breaker_format_t format,
                                         const breaker_clock_t *clock,
                                         breaker_registry_t **out);

// Makes a registry from the text of a config and from the `BREAKER__` variables of the environment, which also go
// over each later config. `clock` may be NULL.
breaker_status_t breaker_registry_create_with_environment(const char *config,
                                                          breaker_format_t format,
                                                          const breaker_clock_t *clock,
                                                          breaker_registry_t **out);

// Makes a registry from a file and from the `BREAKER__` variables of the environment. The file is JSON if its name
// ends in .json, YAML if in .yaml or .yml, and else TOML. `clock` may be NULL.
breaker_status_t breaker_registry_load(const char *path, const breaker_clock_t *clock, breaker_registry_t **out);

// Gives the one breaker of that name. `options`, which may be NULL, count only if it has to be made.
// Each call gives a handle to be freed with `breaker_free`, though the pointer is the same.
breaker_status_t breaker_registry_get(const breaker_registry_t *registry,
                                      const char *name,
                                      const breaker_options_t *options,
                                      breaker_t **out);

// Replaces the configuration. Breakers keep their state, and on an error nothing changes.
breaker_status_t breaker_registry_configure(const breaker_registry_t *registry,
                                            const char *config,
                                            breaker_format_t format);

// Reads the file and the environment again. Breakers keep their state, and on an error nothing changes.
breaker_status_t breaker_registry_reload(const breaker_registry_t *registry);

// Forgets every breaker. Those that you hold go on working.
breaker_status_t breaker_registry_clear(const breaker_registry_t *registry);

// As `breaker_events_subscribe`, for all of the registry's breakers, present and future.
breaker_status_t breaker_registry_subscribe(const breaker_registry_t *registry,
                                            breaker_event_kind_t kinds,
                                            breaker_listener_fn listener,
                                            breaker_context_fn release,
                                            void *context,
                                            breaker_subscription_t **out);

// As `breaker_events_hear`, for those of the registry's breakers that have a binding, present and future. Each hears
// these kinds and its own.
breaker_status_t breaker_registry_hear(const breaker_registry_t *registry, uint64_t kinds);

// Hands each breaker to `visitor`, in order of name.
breaker_status_t breaker_registry_visit_breakers(const breaker_registry_t *registry,
                                                 breaker_member_fn visitor,
                                                 void *context);

// Hands each shared bulkhead to `visitor`.
breaker_status_t breaker_registry_visit_bulkheads(const breaker_registry_t *registry,
                                                  breaker_bulkhead_fn visitor,
                                                  void *context);

// Gives the metrics in Prometheus's text format. Free them with `breaker_text_free`.
breaker_status_t breaker_registry_prometheus(const breaker_registry_t *registry, char **out);

// Waits, for a bounded time, until the fleet's state is known, also for breakers made later, and every earlier trip
// and reset has reached the store. Returns `BREAKER_TIMED_OUT` if that is not so yet, and the breakers then decide by
// themselves. With no store it returns at once.
breaker_status_t breaker_registry_ready(const breaker_registry_t *registry);

// Waits, for a bounded time, for a last exchange with the store, and leaves the fleet. The breakers go on working.
breaker_status_t breaker_registry_close(const breaker_registry_t *registry);

// Frees the registry. The breakers that you hold go on working.
void breaker_registry_free(breaker_registry_t *registry);

// Names the kind of failure, such as "ECONNREFUSED", that this thread is about to report or to return from a target.
// If the breaker's fleet opens, its members and operators see the latest one, so put no message or secret in it.
// It is optional: a failure without it has no type.
//
// `BREAKER_REJECTED` only means that the breaker is in no fleet, which lasts until its registry is configured or
// reloaded.
breaker_status_t breaker_error_type_note(const breaker_t *breaker, const char *name);

// Whether a response with this status counts against the server: 408, 429 and 500 to 599 do.
bool breaker_http_is_failure(int64_t status);

// Whether a request may be sent a second time: its method is idempotent or it has an Idempotency-Key header, and its
// body, if it has one, can be sent again. With `method` NULL it gives false.
bool breaker_http_may_retry(const char *method, bool has_idempotency_key, bool can_resend_body);

// The milliseconds that a Retry-After header asks for, or `BREAKER_NONE` if it is NULL or malformed.
double breaker_http_retry_after(const char *header);

// The name that the adapters give the breaker for a URL: its origin, without credentials.
// Free it with `breaker_text_free`.
breaker_status_t breaker_http_breaker_name(const char *url, char **out);

// What a gRPC call that ended with this status code counts as: a success, a failure or ignored.
breaker_outcome_t breaker_grpc_outcome(int32_t code);

// Whether a gRPC call may be sent again. `pushback` is its grpc-retry-pushback-ms trailer, or NULL.
// A call cannot be resent if its requests are a stream, or if the caller has had a response from it.
bool breaker_grpc_may_retry(int32_t code, const char *pushback, bool can_resend);

// The milliseconds that a grpc-retry-pushback-ms trailer asks for, or `BREAKER_NONE` if it is NULL, negative or
// malformed.
double breaker_grpc_retry_after(const char *pushback);

// Makes a log guard. `options`, which may be NULL, take `max_count`, `quiet_for`, `max_timestamps` and a clock.
// Only the `count` names in `error_types` are guarded, or all types if that is NULL.
breaker_status_t breaker_log_guard_create(const breaker_options_t *options,
                                          const char *const *error_types,
                                          size_t count,
                                          breaker_log_guard_t **out);

// Counts an error of this type, and says whether to log it. If so, `suppressed`, which may be NULL, gets how many
// were held back since the last one that was logged.
breaker_status_t breaker_log_guard_check(const breaker_log_guard_t *guard,
                                         const char *type,
                                         bool *should_log,
                                         uint64_t *suppressed);

// Hands the history of each type to `visitor`, the stalest first.
breaker_status_t breaker_log_guard_visit(const breaker_log_guard_t *guard, breaker_log_entry_fn visitor, void *context);

// Frees the log guard.
void breaker_log_guard_free(breaker_log_guard_t *guard);

// Makes a clock that asks `now`; waits on it take real time. With `now` NULL it makes a manual clock for tests,
// which starts at 0 and which a retry delay in `breaker_execute` advances.
breaker_status_t breaker_clock_create(breaker_now_fn now,
                                      breaker_context_fn release,
                                      void *context,
                                      breaker_clock_t **out);

// Moves a manual clock forward.
breaker_status_t breaker_clock_advance(const breaker_clock_t *clock, double ms);

// Reads a clock.
breaker_status_t breaker_clock_read(const breaker_clock_t *clock, double *now_ms);

// Frees the handle. Whatever was given the clock goes on using it.
void breaker_clock_free(breaker_clock_t *clock);

// Begins a call that never blocks: you run its target and its timers, as each step says. `command` and `timeout_ms`
// are those of `breaker_command_execute`. `flags` may have `BREAKER_FLAG_FALLBACK` and `BREAKER_FLAG_RETURNING`.
//
// These functions return `BREAKER_OK` whenever they give a step. The call's own status is in the last one. The call
// is never hedged, and an attempt whose failure or timeout is injected gives no `BREAKER_ACTION_RUN`.
breaker_status_t breaker_call_begin(const breaker_t *breaker,
                                    const char *command,
                                    double timeout_ms,
                                    breaker_flags_t flags,
                                    breaker_call_t **out,
                                    breaker_step_t *step);

// As `breaker_call_begin`, with the `retries` of `breaker_execute_with_retries`.
breaker_status_t breaker_call_begin_with_retries(const breaker_t *breaker,
                                                 const char *command,
                                                 double timeout_ms,
                                                 int64_t retries,
                                                 breaker_flags_t flags,
                                                 breaker_call_t **out,
                                                 breaker_step_t *step);

// Has `wake` called, from any thread, when a wait ends early. Call this once, before the first
// `breaker_call_resume`. No wake is lost before that, as a queued call's first wait is for no time.
breaker_status_t breaker_call_watch(const breaker_call_t *call,
                                    breaker_context_fn wake,
                                    breaker_context_fn release,
                                    void *context);

// Carries on after a wait. Coming early does no harm.
breaker_status_t breaker_call_resume(const breaker_call_t *call, breaker_step_t *step);

// Says how the running attempt ended, or cancels a call that is waiting. `retry_after_ms` is the wait that a
// failing dependency asked for, or `BREAKER_NONE`.
breaker_status_t breaker_call_report(const breaker_call_t *call,
                                     breaker_outcome_t outcome,
                                     double retry_after_ms,
                                     breaker_step_t *step);

// As `breaker_permit_within`, for the call's running attempt.
breaker_status_t breaker_call_within(const breaker_call_t *call, breaker_context_fn work, void *context);

// Frees the call, and cancels it if it is not done.
void breaker_call_free(breaker_call_t *call);

// Frees the slot of a target that ran on after its timeout.
breaker_status_t breaker_overrun_end(const breaker_t *breaker);

// For bindings, as are all the functions from here on. Tries to admit a call that has no command or timeout of its
// own, with no lock and no callback but the clock's. `BREAKER_REJECTED` only means: use a task, or
// `breaker_call_begin`.
breaker_status_t breaker_lane_enter(const breaker_t *breaker, breaker_permit_t *permit);

// Tries to count that call's success in the same way. `BREAKER_REJECTED` only means: use a task, or
// `breaker_lane_report`.
breaker_status_t breaker_lane_leave(const breaker_t *breaker, breaker_permit_t *permit);

// As `breaker_call_report`, for a call that entered the lane. `flags` are those of `breaker_call_begin`.
// It makes a call, to be driven on and freed, only if the step is not `BREAKER_ACTION_DONE`.
breaker_status_t breaker_lane_report(const breaker_t *breaker,
                                     breaker_permit_t *permit,
                                     breaker_flags_t flags,
                                     breaker_outcome_t outcome,
                                     double retry_after_ms,
                                     breaker_call_t **out,
                                     breaker_step_t *step);

// Gives the address of the lane's memory, for a binding that reads and writes it itself. The memory lasts as long as
// the breaker, and does not know of forks. With `breaker` NULL the address is 0.
//
// The memory's layout and rules are in the source's schema/lane.toml, and are NOT part of the stable ABI. This fails
// unless `checksum` is that of the file which the library was built from. A permit that the binding makes there ends
// with the address, after the three words that the file describes.
breaker_status_t breaker_lane_locate(const breaker_t *breaker, uint64_t checksum, uint64_t *address);

// Reads the system's clock in the lane's nanoseconds, to be compared with `other_ns`. While that time is well ahead,
// the reading may be a little behind, which is cheaper. With 0 it is exact.
uint64_t breaker_lane_time(uint64_t other_ns);

// Passes on whether the custom state is open and, just before an admission, whether it allows no health check.
breaker_status_t breaker_state_observe(const breaker_t *breaker, bool opened, bool refusing);

// Stops the library's own thread from calling listeners, for good. For a runtime that is about to shut down.
void breaker_background_mute(void);

// For bindings: answers a job, with `error` if that is not NULL. For a read, `last_ms` is negative if the storage is empty.
breaker_status_t breaker_storage_reply(const breaker_storage_job_t *job,
                                       const char *error,
                                       const uint64_t *failures_ms,
                                       size_t count,
                                       int64_t last_ms);

// Replaces the kinds of event that the breaker's binding hears: `BREAKER_EVENT_` bits, 0, or `BREAKER_EVENT_ALL`.
breaker_status_t breaker_events_hear(const breaker_t *breaker, uint64_t kinds);

// Makes a task. `id`, which is not 0, is your name for it in wakes.
breaker_status_t breaker_task_create(uint64_t id, breaker_task_t **out);

// Gives the task an input, and writes what to do next, in order. The last instruction of a list says which input
// comes next. A listener or a target that uses a breaker meanwhile needs a task and an output of its own.
//
// Returns `BREAKER_OK` whenever it gives instructions: a call's own status is the `detail` of its last. On an error
// nothing has happened. It calls none of the binding's callbacks, except `release` and a clock's.
breaker_status_t breaker_task_drive(const breaker_task_t *task, const breaker_input_t *input, breaker_output_t *output);

// Frees the task. If it is not free it is abandoned, and its events go unheard. A permit or a held slot stays yours.
void breaker_task_free(breaker_task_t *task);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* BREAKER_H */
