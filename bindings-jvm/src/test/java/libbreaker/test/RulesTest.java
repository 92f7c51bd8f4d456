package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import libbreaker.GrpcRules;
import libbreaker.HttpRules;
import org.junit.jupiter.api.Test;

class RulesTest {
    @Test
    void http() {
        assertEquals(List.of(408, 429, 500, 599), IntStream.of(-1, 200, 404, 408, 429, 500, 599, 600, 65536 + 500)
                .filter(HttpRules::isFailure).boxed().collect(Collectors.toList()));
        assertTrue(HttpRules.mayRetry("get", false, true) && HttpRules.mayRetry("POST", true, true));
        assertFalse(HttpRules.mayRetry("POST", false, true) || HttpRules.mayRetry("PUT", true, false));
        assertFalse(HttpRules.mayRetry("GET\0POST", false, true));
        assertEquals("https://example.com", HttpRules.breakerName("HTTPS://me:secret@Example.com:443/a?b"));
        assertEquals("no-origin", HttpRules.breakerName("/relative"));
    }

    @Test
    void waits() {
        assertEquals(Optional.of(Duration.ofSeconds(120)), HttpRules.retryAfter(" 120 "));
        assertEquals(Optional.of(Duration.ZERO), HttpRules.retryAfter("Sun, 06 Nov 1994 08:49:37 GMT"));
        assertTrue(HttpRules.retryAfter("9".repeat(10)).orElseThrow().toDays() > 100_000);
        assertEquals(Optional.of(Duration.ofMillis(250)), GrpcRules.retryAfter("250"));
        for (String bad : Arrays.asList(null, "", "-1", "1.5", "1\0" + "2", "\ud800")) {
            assertEquals(Optional.empty(), HttpRules.retryAfter(bad), bad);
            assertEquals(Optional.empty(), GrpcRules.retryAfter(bad), bad);
        }
    }

    @Test
    void grpc() {
        assertEquals(List.of(-1, 2, 4, 8, 13, 14, 15, 17), IntStream.rangeClosed(-1, 17)
                .filter(code -> GrpcRules.outcome(code) == GrpcRules.Outcome.FAILURE).boxed()
                .collect(Collectors.toList()));
        assertEquals(GrpcRules.Outcome.IGNORED, GrpcRules.outcome(1));
        assertEquals(GrpcRules.Outcome.SUCCESS, GrpcRules.outcome(5));
        assertTrue(GrpcRules.mayRetry(14, null, true) && GrpcRules.mayRetry(14, "5", true));
        assertFalse(GrpcRules.mayRetry(14, "-1", true) || GrpcRules.mayRetry(14, null, false));
        assertFalse(GrpcRules.mayRetry(13, null, true));
    }
}
