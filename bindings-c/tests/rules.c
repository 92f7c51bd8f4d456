/* The rules for HTTP and gRPC, as C sees them. */
#include "check.h"

static void http(void) {
    CHECK(breaker_http_is_failure(503) && breaker_http_is_failure(429));
    CHECK(!breaker_http_is_failure(404) && !breaker_http_is_failure(-1) && !breaker_http_is_failure(65536 + 503));

    CHECK(breaker_http_may_retry("GET", false, true) && breaker_http_may_retry("POST", true, true));
    CHECK(!breaker_http_may_retry("POST", false, true) && !breaker_http_may_retry("PUT", true, false));
    CHECK(!breaker_http_may_retry(NULL, true, true));

    CHECK(breaker_http_retry_after("120") == 120000);
    CHECK(breaker_http_retry_after("Sun, 06 Nov 1994 08:49:37 GMT") == 0);
    CHECK(breaker_http_retry_after("Fri, 01 Jan 2100 00:00:00 GMT") > 1e12);
    CHECK(breaker_http_retry_after(NULL) == BREAKER_NONE && breaker_http_retry_after("1\xff") == BREAKER_NONE);

    char *name;
    OK(breaker_http_breaker_name("https://ann:secret@Example.com:443/prices", &name));
    CHECK(strcmp(name, "https://example.com") == 0);
    breaker_text_free(name);
    REFUSES(breaker_http_breaker_name(NULL, &name), BREAKER_ERROR_NULL, "url");
    CHECK(name == NULL);
}

static void grpc(void) {
    CHECK(breaker_grpc_outcome(5) == BREAKER_OUTCOME_SUCCESS && breaker_grpc_outcome(1) == BREAKER_OUTCOME_IGNORED);
    CHECK(breaker_grpc_outcome(14) == BREAKER_OUTCOME_FAILURE && breaker_grpc_outcome(-1) == BREAKER_OUTCOME_FAILURE);
    CHECK(breaker_grpc_may_retry(14, NULL, true) && breaker_grpc_may_retry(14, "10", true));
    CHECK(!breaker_grpc_may_retry(13, NULL, true) && !breaker_grpc_may_retry(14, NULL, false));
    CHECK(!breaker_grpc_may_retry(14, "-1", true) && !breaker_grpc_may_retry(14, "\xff", true));
    CHECK(breaker_grpc_retry_after("250") == 250 && breaker_grpc_retry_after(NULL) == BREAKER_NONE);
}

int main(void) {
    http();
    grpc();
    puts("the rules for HTTP and gRPC reach C");
}
