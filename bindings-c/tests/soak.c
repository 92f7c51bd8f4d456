/* Threads take a breaker through the options of a mix, and the totals must add up. Usage: soak tests/soak-mix.txt */
#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum { THREADS = 4, CALLS_A_LINE = 4000, LINES_A_RUN = 64 };

static breaker_t *breaker;
static breaker_options_t *lines[32];
static size_t line_count;
static atomic_ulong calls, attempts, targets_run, successes;
/* The successes that took long enough to have passed a timeout. */
static atomic_ulong slow_successes;
/* Whether each option was seen to take effect. */
static atomic_bool adaptive_circuit, adaptive_limit, dry_run, retry_factor;

static void read_mix(const char *path) {
    FILE *file = fopen(path, "r");
    CHECK(file != NULL);
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (line[0] != '#') {
            CHECK(line_count < COUNT(lines));
            breaker_options_t *options = lines[line_count++] = OPTIONS(NULL);
            for (char *key = strtok(line, "=\n"); key; key = strtok(NULL, "=\n")) {
                OK(breaker_options_set(options, key, strtok(NULL, " \n")));
            }
        }
    }
    fclose(file);
}

static void note_effect(void *context, const breaker_event_t *event) {
    (void)context;
    if (event->kind == BREAKER_EVENT_OPENED && strcmp(event->rule, "failure_score") == 0) adaptive_circuit = true;
    if (event->kind == BREAKER_EVENT_REJECTED && (event->flags & BREAKER_FLAG_DRY_RUN)) dry_run = true;
    if (event->kind == BREAKER_EVENT_RETRY && event->duration_ms == 3) retry_factor = true;
}

/* Each line gets healthy calls with an outage among them. */
static breaker_outcome_t answer(void *context, breaker_attempt_t *attempt) {
    unsigned long place = *(unsigned long *)context % CALLS_A_LINE;
    targets_run++;
    return (place >= 500 && place < 550 ? fail : succeed)(NULL, attempt);
}

static void *make_calls(void *unused) {
    for (long left = LINES_A_RUN * CALLS_A_LINE / THREADS; left > 0; left--) {
        unsigned long number = calls++;
        if (number % CALLS_A_LINE == 0) {
            breaker_snapshot_t learned = snapshot_of(breaker);
            if (learned.usual_duration_ms >= 0 && learned.usual_failure_rate < 0) adaptive_limit = true;
            OK(breaker_configure(breaker, lines[number / CALLS_A_LINE % line_count]));
        }
        breaker_result_t result;
        breaker_status_t status = breaker_execute(breaker, answer, NULL, &number, &result);
        CHECK(status >= 0);
        attempts += result.attempts;
        successes += status == BREAKER_OK;
        slow_successes += status == BREAKER_OK && result.elapsed_ms >= 5;
        if (status == BREAKER_REJECTED) {
            /* Or one open period would take the rest of the line's calls. */
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
    }
    return unused;
}

static void run(void) {
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, make_calls, NULL) == 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    read_mix(argv[1]);
    breaker = breaker_of(OPTIONS("open_for", "1ms"), NULL);
    OK(breaker_events_subscribe(breaker, BREAKER_EVENT_OPENED | BREAKER_EVENT_REJECTED | BREAKER_EVENT_RETRY, note_effect, NULL, NULL, NULL));
    run();
    size_t warm = mallinfo2().uordblks;
    run();
    CHECK(mallinfo2().uordblks < warm + 64 * 1024);

    breaker_snapshot_t end = snapshot_of(breaker);
    CHECK(end.successes + end.failures + end.ignored == attempts);
    /* A value that comes late reaches its caller, but is counted as a timeout. */
    CHECK(successes >= end.successes && successes <= end.successes + slow_successes);
    CHECK(end.in_flight == 0 && end.queued == 0);
    /* An attempt that ends during its injected delay runs no target either. */
    CHECK(attempts - targets_run >= end.injected_failures && attempts - targets_run <= end.injected_failures + end.injected_delays);
    CHECK(end.injected_failures > 0 && end.injected_delays > 0);
    CHECK(adaptive_circuit && adaptive_limit && dry_run && retry_factor);
    /* Only a binding's tasks can hedge. */
    CHECK(end.hedges == 0);

    breaker_options_t *one_slot = OPTIONS("mode", "force_closed", "adaptive_limit", "false", "max_concurrent", "1");
    OK(breaker_configure(breaker, one_slot));
    breaker_options_free(one_slot);
    OK(breaker_execute(breaker, succeed, NULL, NULL, NULL));
    printf("%lu calls through the mix add up: %lu attempts\n", (unsigned long)calls, (unsigned long)attempts);
    breaker_free(breaker);
    for (size_t i = 0; i < line_count; i++) {
        breaker_options_free(lines[i]);
    }
}
