/* Threads share one breaker on the system clock, and the totals must add up. Usage: threads [CALLS] */
#define _POSIX_C_SOURCE 200809L
#include "binding.h"
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { THREADS = 6, SLOTS = 3 };

static breaker_t *breaker;
static long calls_each;
static pthread_barrier_t barrier;
static atomic_ulong running, attempts, fallbacks, subscriptions, releases;

static void in_threads(void *(*body)(void *)) {
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, body, (void *)(i + 1)) == 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
}

static void *call_healthily(void *unused) {
    for (long i = 0; i < calls_each; i++) {
        OK(breaker_execute(breaker, succeed, NULL, NULL, NULL));
    }
    return unused;
}

static void healthy_calls_are_all_counted(void) {
    breaker = breaker_of(NULL, NULL);
    in_threads(call_healthily);
    CHECK(snapshot_of(breaker).successes == (uint64_t)calls_each * THREADS);
    breaker_free(breaker);
}

static breaker_outcome_t meet(void *context, breaker_attempt_t *attempt) {
    pthread_barrier_wait(&barrier);
    return succeed(context, attempt);
}

static void *call_and_meet(void *unused) {
    OK(breaker_execute(breaker, meet, NULL, NULL, NULL));
    return unused;
}

static void targets_overlap(void) {
    breaker = breaker_of(OPTIONS("max_concurrent", "6"), NULL);
    in_threads(call_and_meet);
    breaker_free(breaker);
}

static breaker_permit_t shared_permit;
static atomic_int settled;

static void *race_to_settle(void *id) {
    for (int i = 0; i < 200; i++) {
        if (id == (void *)1) {
            OK(breaker_permit_start(breaker, &shared_permit, NULL));
        }
        pthread_barrier_wait(&barrier);
        settled += breaker_permit_success(breaker, &shared_permit) == BREAKER_OK;
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

static void one_thread_wins_a_permit(void) {
    breaker = breaker_of(OPTIONS("max_concurrent", "1"), NULL);
    in_threads(race_to_settle);
    CHECK(settled == 200 && snapshot_of(breaker).successes == 200);
    breaker_free(breaker);
}

static breaker_outcome_t do_anything(void *random, breaker_attempt_t *attempt) {
    static const breaker_outcome_t rare[] = {BREAKER_OUTCOME_FAILURE, BREAKER_OUTCOME_FINAL_FAILURE, BREAKER_OUTCOME_IGNORED,
                                             BREAKER_OUTCOME_TIMED_OUT, BREAKER_OUTCOME_CANCELLED};
    (void)attempt;
    attempts++;
    CHECK(++running <= SLOTS);
    if (next_random(random) % 16 == 0) {
        sched_yield();
    }
    running--;
    uint64_t choice = next_random(random) % 20;
    return choice < COUNT(rare) ? rare[choice] : BREAKER_OUTCOME_SUCCESS;
}

/* Cuts open periods short, or nearly every call would be a rejection. */
static breaker_status_t count_fallback(void *random, const breaker_result_t *result) {
    fallbacks++;
    return result->reason == BREAKER_REASON_OPEN && next_random(random) % 8 == 0 ? breaker_reset(breaker) : BREAKER_OK;
}

/* Writes to its context, so that ASan sees a listener that runs after its release. */
static void reenter(void *context, const breaker_event_t *event) {
    *(atomic_ulong *)context += event->kind + snapshot_of(breaker).in_flight;
}

static void release(void *context) {
    releases++;
    free(context);
}

static void interfere(uint64_t *random, breaker_subscription_t **subscription) {
    breaker_options_t *options = OPTIONS("window", next_random(random) % 2 ? "1s" : "2s");
    OK(breaker_configure(breaker, options));
    breaker_options_free(options);
    OK(next_random(random) % 8 ? breaker_reset(breaker) : breaker_trip(breaker, 1));
    if (*subscription) {
        breaker_subscription_free(*subscription);
        *subscription = NULL;
    } else {
        subscriptions++;
        OK(breaker_events_subscribe(breaker, BREAKER_EVENT_ALL, reenter, release, calloc(1, sizeof(atomic_ulong)), subscription));
    }
}

static void *call_every_way(void *id) {
    uint64_t random = (uintptr_t)id * 0x9E3779B97F4A7C15u;
    breaker_subscription_t *subscription = NULL;
    for (long i = 0; i < calls_each; i++) {
        breaker_permit_t permit;
        if (i % 4) {
            CHECK(breaker_execute(breaker, do_anything, count_fallback, &random, NULL) >= 0);
        } else if (breaker_permit_start(breaker, &permit, NULL) == BREAKER_OK) {
            OK(do_anything(&random, NULL) == BREAKER_OUTCOME_SUCCESS ? breaker_permit_success(breaker, &permit)
                                                                    : breaker_permit_failure(breaker, &permit, BREAKER_NONE));
        }
        if (i % 200 == 0) {
            interfere(&random, &subscription);
        }
    }
    breaker_subscription_free(subscription);
    return NULL;
}

static void mixed_calls_add_up(void) {
    breaker = breaker_of(OPTIONS("max_concurrent", "3", "max_queue", "2", "max_wait", "2ms", "timeout", "5ms", "retries", "1",
                                 "retry_delay", "0ms", "consecutive_failures", "8", "open_for", "1ms"),
                         NULL);
    in_threads(call_every_way);
#ifdef __GLIBC__
    size_t warm = mallinfo2().uordblks;
    in_threads(call_every_way);
    CHECK(mallinfo2().uordblks < warm + 64 * 1024);
#else
    /* musl does not say how much is allocated. */
    in_threads(call_every_way);
#endif

    breaker_snapshot_t totals = snapshot_of(breaker);
    CHECK(totals.successes + totals.failures + totals.ignored == attempts && totals.fallbacks == fallbacks);
    CHECK(totals.in_flight == 0 && totals.queued == 0 && releases == subscriptions);
    OK(breaker_reset(breaker));
    breaker_permit_t permit;
    for (int i = 0; i < SLOTS; i++) {
        OK(breaker_permit_start(breaker, &permit, NULL));
    }
    GIVES(breaker_permit_start(breaker, &permit, NULL), BREAKER_REJECTED);
    printf("%ld mixed calls from %d threads add up: %lu attempts\n", 2 * calls_each * THREADS, THREADS, (unsigned long)attempts);
    breaker_free(breaker);
}

/* Only one thread at a time is told of changes of state, so these need no lock. */
typedef struct {
    breaker_event_kind_t latest;
    unsigned long heard;
} history_t;

static void check_order(history_t *history, breaker_event_kind_t kind) {
    CHECK(kind == BREAKER_EVENT_OPENED || history->latest == BREAKER_EVENT_OPENED);
    sched_yield();
    history->latest = kind;
    history->heard++;
}

static void hear_change(void *history, const breaker_event_t *event) { check_order(history, event->kind); }

static void perform_change(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)reply;
    if (instruction->kind == BREAKER_INSTRUCTION_EVENT) {
        check_order(worker->context, 1u << instruction->detail);
    }
}

static history_t histories[2];
static bool through_tasks;

static void change_state(bool opens) {
    breaker_input_t input = opens ? INPUT(TRIP, .time_ms = 3.6e6) : PLAIN(RESET);
    OK(through_tasks ? drive_new(breaker, perform_change, histories, input) : opens ? breaker_trip(breaker, 3.6e6) : breaker_reset(breaker));
}

static void *trip_and_reset(void *id) {
    for (int i = 0; i < 500; i++) {
        change_state((i + (uintptr_t)id) % 2);
        sched_yield();
    }
    return NULL;
}

static void changes_of_state_come_in_order(bool tasks) {
    uint32_t kinds = BREAKER_EVENT_OPENED | BREAKER_EVENT_CLOSED;
    memset(histories, 0, sizeof histories);
    through_tasks = tasks;
    breaker = breaker_of(tasks ? with_binding(OPTIONS(NULL), (breaker_binding_t){.kinds = kinds}) : NULL, NULL);
    for (size_t i = 0; !tasks && i < COUNT(histories); i++) {
        OK(breaker_events_subscribe(breaker, kinds, hear_change, NULL, &histories[i], NULL));
    }
    in_threads(trip_and_reset);
    CHECK(histories[0].heard > 0 && (tasks || histories[1].heard == histories[0].heard));
    CHECK((histories[0].latest == BREAKER_EVENT_OPENED) == (snapshot_of(breaker).state == BREAKER_STATE_OPEN));
    breaker_free(breaker);
}

static sem_t wakes[THREADS + 1];

static void perform_wake(worker_t *worker, const breaker_instruction_t *instruction, breaker_input_t *reply) {
    (void)worker, (void)reply;
    if (instruction->kind == BREAKER_INSTRUCTION_WAKE) {
        CHECK(sem_post(&wakes[instruction->id]) == 0);
    }
}

static void expect_no_notice(void *context, const breaker_notice_t *notice) { (void)context, CHECK(notice == NULL); }

/* The clock stands still and nobody sets a timer, so a lost wake would hang the test. */
static void *queue_with_a_task(void *id) {
    worker_t worker;
    worker_init(&worker, (uintptr_t)id, breaker, perform_wake, NULL);
    for (int i = 0; i < 1000; i++) {
        OK(drive(&worker, PLAIN(CALL)));
        while (worker.last.kind == BREAKER_INSTRUCTION_WAIT) {
            CHECK(worker.last.values[BREAKER_AT_WAIT_UNTIL] == 0 || sem_wait(&wakes[(uintptr_t)id]) == 0);
            OK(drive(&worker, PLAIN(RESUME)));
        }
        CHECK(worker.last.kind == BREAKER_INSTRUCTION_RUN && ++running == 1);
        sched_yield();
        running--;
        if (i % 10) {
            OK(drive(&worker, REPORT(BREAKER_OUTCOME_SUCCESS)));
        } else {
            OK(drive_once(&worker, REPORT(BREAKER_OUTCOME_SUCCESS)));
            OK(drive(&worker, PLAIN(ABANDON)));
        }
    }
    breaker_task_free(worker.task);
    return NULL;
}

static void tasks_wake_each_other(void) {
    breaker_clock_t *clock = manual_clock();
    for (size_t i = 0; i < COUNT(wakes); i++) {
        CHECK(sem_init(&wakes[i], 0, 0) == 0);
    }
    breaker = breaker_of(with_binding(OPTIONS("max_concurrent", "1", "max_queue", "6"), (breaker_binding_t){.notify = expect_no_notice}), clock);
    in_threads(queue_with_a_task);
    CHECK(snapshot_of(breaker).successes == 1000 * THREADS && snapshot_of(breaker).queued == 0);
    breaker_free(breaker);
    breaker_clock_free(clock);
}

static worker_t shared_worker;

static void *share_a_task(void *unused) {
    worker_t own;
    worker_init(&own, 1, breaker, NULL, NULL);
    breaker_task_free(own.task);
    own.task = shared_worker.task;
    for (int i = 0; i < 3000; i++) {
        breaker_status_t status = drive_once(&own, i % 2 ? REPORT(BREAKER_OUTCOME_SUCCESS) : PLAIN(CALL));
        CHECK(status == BREAKER_OK || status == BREAKER_ERROR_ARGUMENT);
        attempts += status == BREAKER_OK && i % 2;
    }
    return unused;
}

static void threads_that_share_a_task_are_refused_or_served(void) {
    attempts = 0;
    breaker = breaker_of(with_binding(OPTIONS(NULL), (breaker_binding_t){0}), NULL);
    worker_init(&shared_worker, 1, breaker, NULL, NULL);
    in_threads(share_a_task);
    breaker_task_free(shared_worker.task);
    CHECK(snapshot_of(breaker).successes == attempts && snapshot_of(breaker).in_flight == 0);
    breaker_free(breaker);
}

int main(int argc, char **argv) {
    calls_each = (argc > 1 ? atol(argv[1]) : 120000) / (2 * THREADS) + 1;
    CHECK(pthread_barrier_init(&barrier, NULL, THREADS) == 0);
    healthy_calls_are_all_counted();
    targets_overlap();
    one_thread_wins_a_permit();
    mixed_calls_add_up();
    changes_of_state_come_in_order(false);
    changes_of_state_come_in_order(true);
    tasks_wake_each_other();
    threads_that_share_a_task_are_refused_or_served();
}
