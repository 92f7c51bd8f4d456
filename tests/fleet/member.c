/* The same as examples/fleet/member.py, without `call`. Unlike the other hosts, C ignores no signal. */
#include <breaker.h>
#include <stdio.h>
#include <string.h>

static void tell(void *context, const breaker_event_t *event) {
    (void)context;
    printf("event %s\n", breaker_event_name(event->kind));
}

int main(int count, char **arguments) {
    const breaker_event_kind_t kinds = BREAKER_EVENT_OPENED | BREAKER_EVENT_CLOSED | BREAKER_EVENT_STORE_ERROR;
    breaker_registry_t *registry;
    breaker_subscription_t *subscription;
    breaker_t *breaker;
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    if (count != 3 || breaker_registry_load(arguments[1], NULL, &registry) != BREAKER_OK ||
        breaker_registry_subscribe(registry, kinds, tell, NULL, NULL, &subscription) != BREAKER_OK ||
        breaker_registry_get(registry, arguments[2], NULL, &breaker) != BREAKER_OK) {
        fprintf(stderr, "Usage: member CONFIG NAME\n%s\n", breaker_error_message());
        return 1;
    }

    for (char line[64]; fgets(line, sizeof line, stdin);) {
        if (strcmp(line, "ready\n") == 0) {
            puts(breaker_registry_ready(registry) == BREAKER_OK ? "true" : "false");
            continue;
        }
        if (strcmp(line, "trip\n") == 0) breaker_trip(breaker, BREAKER_NONE);
        if (strcmp(line, "reset\n") == 0) breaker_reset(breaker);
        breaker_state_t state;
        breaker_state_read(breaker, &state);
        puts(breaker_state_name(state));
    }
    return 0;
}
