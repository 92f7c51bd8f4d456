/* What the manual promises of a fork. */
#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool stopping;

static void *keep_locking(void *breaker) {
    while (!stopping) {
        OK(breaker_reset(breaker));
    }
    return NULL;
}

int main(void) {
    breaker_t *full = breaker_of(OPTIONS("max_concurrent", "1"), NULL);
    breaker_t *open = breaker_of(OPTIONS("consecutive_failures", "1", "open_for", "1h"), NULL);
    breaker_t *busy = breaker_of(NULL, NULL);
    breaker_permit_t held, permit;
    OK(breaker_permit_start(full, &held, NULL));
    OK(breaker_permit_start(open, &permit, NULL));
    OK(breaker_permit_failure(open, &permit, BREAKER_NONE));

    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, keep_locking, busy) == 0);
    for (int i = 0; i < 50; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            OK(breaker_reset(busy));
            GIVES(breaker_permit_start(open, &permit, NULL), BREAKER_REJECTED);
            OK(breaker_permit_start(full, &permit, NULL));
            OK(breaker_permit_success(full, &held));
            GIVES(breaker_permit_start(full, &held, NULL), BREAKER_REJECTED);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    stopping = true;
    pthread_join(thread, NULL);
    GIVES(breaker_permit_start(full, &permit, NULL), BREAKER_REJECTED);
    puts("a child keeps the circuits, and none of its parent's calls or locks");
}
