/* What the C API adds to a fleet, on a store in the folder that is the argument. */
#define _POSIX_C_SOURCE 200809L
#include "check.h"
#include <time.h>

static breaker_registry_t *here, *there;

static breaker_registry_t *member(const char *folder) {
    char config[1024];
    snprintf(config, sizeof config, "store = 'file://%s'\ndefaults = { consecutive_failures = 2, quorum = '0%%' }", folder);
    breaker_registry_t *registry;
    OK(breaker_registry_create(config, BREAKER_FORMAT_TOML, NULL, &registry));
    for (int tries = 0; breaker_registry_ready(registry) != BREAKER_OK; tries++) {
        CHECK(tries < 60);
    }
    return registry;
}

static void fail_permit(breaker_t *breaker) {
    breaker_permit_t permit;
    OK(breaker_permit_start(breaker, &permit, NULL));
    OK(breaker_permit_failure(breaker, &permit, BREAKER_NONE));
}

static void fail_call(breaker_t *breaker) {
    breaker_call_t *call;
    breaker_step_t step;
    OK(breaker_call_begin(breaker, NULL, BREAKER_NONE, 0, &call, &step));
    OK(breaker_call_report(call, BREAKER_OUTCOME_FAILURE, BREAKER_NONE, &step));
    breaker_call_free(call);
}

/* `type` is NULL for a last failure that has none. */
static void another_member_learns(const char *name, void (*fail_once)(breaker_t *), const char *type) {
    breaker_t *failing, *watching;
    OK(breaker_registry_get(here, name, NULL, &failing));
    OK(breaker_registry_get(there, name, NULL, &watching));
    OK(breaker_error_type_note(failing, "older"));
    fail_once(failing);
    if (type) {
        OK(breaker_error_type_note(failing, type));
    }
    fail_once(failing);

    char *summary = NULL;
    for (int tries = 0; !summary || !strstr(summary, "; opened by process "); tries++) {
        CHECK(tries < 60000);
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        breaker_text_free(summary);
        OK(breaker_summary_read(watching, &summary));
    }
    const char *shown = strstr(summary, ", last error ");
    CHECK(type ? shown && strstr(shown, type) : !shown);
    breaker_text_free(summary);
    breaker_free(failing);
    breaker_free(watching);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    here = member(arguments[1]);
    there = member(arguments[1]);
    another_member_learns("permit", fail_permit, "ECONNREFUSED");
    another_member_learns("plain permit", fail_permit, NULL);
    another_member_learns("call", fail_call, "EPIPE");
    another_member_learns("plain call", fail_call, NULL);

    char *metrics;
    OK(breaker_registry_prometheus(here, &metrics));
    CHECK(strstr(metrics, "\nbreaker_store_up 1\n") != NULL);
    breaker_text_free(metrics);

    breaker_t *alone = breaker_of(NULL, NULL);
    GIVES(breaker_error_type_note(alone, "EPIPE"), BREAKER_REJECTED);
    REFUSES(breaker_error_type_note(alone, NULL), BREAKER_ERROR_NULL, "name");
    REFUSES(breaker_error_type_note(NULL, "EPIPE"), BREAKER_ERROR_NULL, "breaker");
    breaker_free(alone);

    OK(breaker_registry_close(here));
    OK(breaker_registry_close(there));
    breaker_registry_free(here);
    breaker_registry_free(there);
    puts("a fleet learns the last error's type");
}
