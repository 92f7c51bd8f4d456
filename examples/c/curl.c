/* Calls the demo's flaky server with libcurl, and takes it through an outage.
 *
 *   cc curl.c $(pkg-config --cflags --libs libbreaker libcurl) -o curl-example
 *   node ../demo/server.mjs --port 8080 &
 *   ./curl-example http://127.0.0.1:8080
 */
#define _POSIX_C_SOURCE 200809L
#include <breaker.h>
#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef struct {
    CURL *curl;
    char url[512];
    long status;
} request_t;

static size_t discard(char *data, size_t size, size_t count, void *context) {
    (void)data, (void)context;
    return size * count;
}

static CURLcode send_request(request_t *request, long timeout_ms) {
    curl_easy_setopt(request->curl, CURLOPT_URL, request->url);
    curl_easy_setopt(request->curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(request->curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    CURLcode code = curl_easy_perform(request->curl);
    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &request->status);
    return code;
}

/* One attempt. The breaker cannot interrupt it, so libcurl is given the time that is left. */
static breaker_outcome_t get(void *context, breaker_attempt_t *attempt) {
    request_t *request = context;
    CURLcode code = send_request(request, (long)attempt->remaining_ms + 1); /* to libcurl, 0 is no limit */
    if (code != CURLE_OK) {
        return code == CURLE_OPERATION_TIMEDOUT ? BREAKER_OUTCOME_TIMED_OUT : BREAKER_OUTCOME_FAILURE;
    }
    struct curl_header *asked;
    if (curl_easy_header(request->curl, "Retry-After", 0, CURLH_HEADER, -1, &asked) == CURLHE_OK) {
        attempt->retry_after_ms = breaker_http_retry_after(asked->value);
    }
    return breaker_http_is_failure(request->status) ? BREAKER_OUTCOME_FAILURE : BREAKER_OUTCOME_SUCCESS;
}

static breaker_status_t use_cache(void *context, const breaker_result_t *result) {
    ((request_t *)context)->status = 0;
    printf("  from the cache: %s, attempts: %d\n", breaker_status_name(result->status), (int)result->attempts);
    return BREAKER_OK;
}

static void show_event(void *context, const breaker_event_t *event) {
    (void)context;
    printf("  circuit %s\n", breaker_event_name(event->kind));
}

static void must(breaker_status_t status) {
    if (status < 0) {
        fprintf(stderr, "%s\n", breaker_error_message());
        exit(1);
    }
}

static void call_while(const char *health, int calls, const breaker_t *breaker, request_t *request, const char *server) {
    printf("server %s\n", health);
    snprintf(request->url, sizeof request->url, "%s/control/health/%s", server, health);
    if (send_request(request, 10000) != CURLE_OK) {
        fprintf(stderr, "no demo server at %s\n", server);
        exit(1);
    }
    snprintf(request->url, sizeof request->url, "%s/api", server);
    for (int i = 0; i < calls; i++) {
        must(breaker_execute(breaker, get, use_cache, request, NULL));
        if (request->status) {
            printf("  HTTP %ld\n", request->status);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s SERVER_URL\n", argv[0]);
        return 2;
    }
    breaker_options_t *options;
    must(breaker_options_create(&options));
    must(breaker_options_set(options, "consecutive_failures", "4"));
    must(breaker_options_set(options, "open_for", "2s"));
    must(breaker_options_set(options, "timeout", "5s"));
    must(breaker_options_set(options, "retries", "1"));
    breaker_t *breaker;
    must(breaker_create("api", options, &breaker));
    breaker_options_free(options);

    breaker_subscription_t *subscription;
    uint32_t changes = BREAKER_EVENT_OPENED | BREAKER_EVENT_HALF_OPENED | BREAKER_EVENT_CLOSED;
    must(breaker_events_subscribe(breaker, changes, show_event, NULL, NULL, &subscription));

    request_t request = {.curl = curl_easy_init()};
    call_while("up", 2, breaker, &request, argv[1]);
    call_while("down", 4, breaker, &request, argv[1]);
    nanosleep(&(struct timespec){.tv_sec = 2}, NULL);
    call_while("up", 2, breaker, &request, argv[1]);

    curl_easy_cleanup(request.curl);
    breaker_subscription_free(subscription);
    breaker_free(breaker);
}
