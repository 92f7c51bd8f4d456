/* Prints the cost of a call and the memory of an idle breaker, as JSON rows. C has no peer to run beside. */
#define _POSIX_C_SOURCE 200809L
#include "../../bindings-c/tests/check.h"
#include <malloc.h>
#include <time.h>

enum { CALLS = 1000000, ROUNDS = 7, BREAKERS = 100000 };

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int by_value(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

/* Frees the breaker. */
static double call_ns(breaker_t *breaker, breaker_target_fn target, breaker_status_t status) {
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = now_ns();
        for (int i = 0; i < CALLS; i++) {
            GIVES(breaker_execute(breaker, target, NULL, NULL, NULL), status);
        }
        rounds[round] = (now_ns() - start) / CALLS;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, by_value);
    breaker_free(breaker);
    return rounds[ROUNDS / 2];
}

static double healthy_ns(breaker_options_t *options) { return call_ns(breaker_of(options, NULL), succeed, BREAKER_OK); }

static void print_cost(const char *name, double ns) {
    printf("{\"host\": \"C\", \"case\": \"%s\", \"peer\": null, \"ours_ns\": %.1f, \"peer_ns\": null, \"target\": null},\n", name, ns);
}

/* Includes malloc's own headers and padding. */
static size_t idle_bytes(void) {
    static breaker_t *breakers[BREAKERS];
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < BREAKERS; i++) {
        breakers[i] = breaker_of(NULL, NULL);
    }
    size_t each = (mallinfo2().uordblks - before) / BREAKERS;
    for (int i = 0; i < BREAKERS; i++) {
        breaker_free(breakers[i]);
    }
    return each;
}

int main(void) {
    puts("[");
    double defaults = healthy_ns(NULL);
    print_cost("healthy call", defaults);
    printf("{\"host\": \"C\", \"case\": \"healthy call, adaptive preset\", \"peer\": \"our defaults\", \"ours_ns\": %.1f, "
           "\"peer_ns\": %.1f, \"target\": 0.6},\n",
           healthy_ns(OPTIONS("preset", "adaptive")), defaults);
    print_cost("healthy call, timeout and histogram", healthy_ns(OPTIONS("timeout", "1s", "histogram", "true")));
    print_cost("healthy call, timeout, retries, bulkhead and histogram",
               healthy_ns(OPTIONS("timeout", "1s", "retries", "2", "max_concurrent", "10", "histogram", "true")));
    breaker_t *closed = breaker_of(OPTIONS("failure_rate", "off", "failing_for", "off"), NULL);
    print_cost("failing call", call_ns(closed, fail, BREAKER_FAILED));
    breaker_t *open = breaker_of(OPTIONS("open_for", "1h"), NULL);
    OK(breaker_trip(open, BREAKER_NONE));
    print_cost("rejected call", call_ns(open, succeed, BREAKER_REJECTED));
    printf("{\"host\": \"C\", \"case\": \"idle breaker\", \"value\": %zu, \"unit\": \"bytes\"}\n]\n", idle_bytes());
}
