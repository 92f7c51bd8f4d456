/* What the C tests share. A failed check names its line and ends the process. */
#ifndef CHECK_H
#define CHECK_H

#include <breaker.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define GIVES(call, status) check_status(call, status, #call, __FILE__, __LINE__)
#define OK(call) GIVES(call, BREAKER_OK)

/* The call must give this error, with a message that holds `part`. */
#define REFUSES(call, status, part) (GIVES(call, status), CHECK(strstr(breaker_error_message(), part) != NULL))

/* OPTIONS("open_for", "1s", "retries", "2") */
#define OPTIONS(...) options_of((const char *[]){__VA_ARGS__, NULL})

static inline void check_that(bool holds, const char *text, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: not so: %s (last message: %s)\n", file, line, text, breaker_error_message());
        abort();
    }
}

static inline void check_status(breaker_status_t got, breaker_status_t expected, const char *text, const char *file, int line) {
    if (got != expected) {
        fprintf(stderr, "expected %s, got %s\n", breaker_status_name(expected), breaker_status_name(got));
        check_that(false, text, file, line);
    }
}

static inline breaker_options_t *options_of(const char **pairs) {
    breaker_options_t *options;
    OK(breaker_options_create(&options));
    for (; *pairs; pairs += 2) {
        OK(breaker_options_set(options, pairs[0], pairs[1]));
    }
    return options;
}

/* Frees the options. Either argument may be NULL. */
static inline breaker_t *breaker_of(breaker_options_t *options, const breaker_clock_t *clock) {
    breaker_t *breaker;
    if (clock) {
        OK(breaker_options_set_clock(options, clock));
    }
    OK(breaker_create("test", options, &breaker));
    breaker_options_free(options);
    return breaker;
}

static inline breaker_clock_t *manual_clock(void) {
    breaker_clock_t *clock;
    OK(breaker_clock_create(NULL, NULL, NULL, &clock));
    return clock;
}

static inline double time_of(const breaker_clock_t *clock) {
    double now;
    OK(breaker_clock_read(clock, &now));
    return now;
}

static inline breaker_snapshot_t snapshot_of(const breaker_t *breaker) {
    breaker_snapshot_t snapshot = {.size = sizeof snapshot};
    OK(breaker_snapshot_read(breaker, &snapshot));
    return snapshot;
}

static inline breaker_outcome_t succeed(void *context, breaker_attempt_t *attempt) {
    (void)context, (void)attempt;
    return BREAKER_OUTCOME_SUCCESS;
}

static inline breaker_outcome_t fail(void *context, breaker_attempt_t *attempt) {
    (void)context, (void)attempt;
    return BREAKER_OUTCOME_FAILURE;
}

static inline breaker_status_t fall_back(void *context, const breaker_result_t *result) {
    (void)context, (void)result;
    return BREAKER_OK;
}

/* xorshift64: the same numbers on every machine. The state must not be 0. */
static inline uint64_t next_random(uint64_t *state) {
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}

#endif
