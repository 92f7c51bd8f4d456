package libbreaker.micrometer;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import libbreaker.Breaker;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.Registry;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class BreakerMetricsTest {
    private static final Pattern LABEL = Pattern.compile("\\w+=\"(?:[^\"\\\\]|\\\\.)*\"");

    private final ManualClock clock = new ManualClock();
    private final Registry registry = new Registry(Map.of(), clock);
    private final PrometheusMeterRegistry meters = new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
    private final BreakerMetrics metrics = new BreakerMetrics(registry);

    @BeforeEach
    void bind() {
        metrics.bindTo(meters);
    }

    @AfterEach
    void close() {
        metrics.close();
    }

    /** Each sample and type, whatever the order of labels and the spelling of numbers. */
    private static Map<String, Object> samples(String page) {
        Map<String, Object> samples = new TreeMap<>();
        for (String line : page.split("\n")) {
            String last = line.substring(line.lastIndexOf(' ') + 1);
            if (line.isEmpty() || line.startsWith("# HELP") || line.contains("breaker_call_duration_seconds_max")) {
                continue;
            }
            List<String> labels = LABEL.matcher(line).results().map(MatchResult::group)
                    .map(label -> label.replaceFirst("^(le=\"\\d+)\\.0\"", "$1\""))
                    .sorted().collect(Collectors.toList());
            samples.put(line.startsWith("#") ? line : line.split("[{ ]")[0] + labels,
                    line.startsWith("#") ? "" : Math.round(Double.parseDouble(last) * 1e6));
        }
        return samples;
    }

    private static void assertSoon(Supplier<?> expected, Supplier<?> actual) throws InterruptedException {
        long end = System.nanoTime() + Duration.ofSeconds(90).toNanos();
        while (!Objects.equals(expected.get(), actual.get()) && System.nanoTime() < end) {
            Thread.sleep(20);
        }
        assertEquals(expected.get(), actual.get());
    }

    private void assertSameAsTheCore() throws InterruptedException {
        assertSoon(() -> samples(registry.prometheus()), () -> samples(meters.scrape()));
    }

    private void call(Breaker breaker, String command, long millis) {
        breaker.withCommand(command).executeRunnable(() -> clock.advance(Duration.ofMillis(millis)));
    }

    @Test
    void prometheusGetsTheCoresNamesLabelsAndValues() throws Exception {
        registry.configure(Map.of("bulkheads", Map.of("database", Map.of("max_concurrent", 4, "max_queue", 2))));
        Breaker limited = registry.get("https://a.example:8443", options -> options.timeout(Duration.ofSeconds(2))
                .deadline(Duration.ofSeconds(5)).rateLimit("10/s").maxConcurrent(3).consecutiveFailures(1));
        limited.execute(() -> {
            throw new IOException("down");
        }, error -> "fallback");
        limited.tryExecute(() -> "rejected");
        call(registry.get("a \"b\" \\n\n$1 {é},le=\"", options -> options.bulkhead("database")), null, 1);
        registry.get("rehearsal", options -> options.mode(Mode.DRY_RUN).preset("adaptive"));
        assertSameAsTheCore();
        assertTrue(meters.scrape().contains("breaker_opened_by{"));

        limited.reset();
        assertSameAsTheCore();
        assertFalse(meters.scrape().contains("breaker_opened_by{"));
    }

    @Test
    void aHistogramHasTheCoresBucketsAndSum() throws Exception {
        Breaker timed = registry.get("timed", options -> options.histogram(true));
        for (long[] round : new long[][] {{0, 1, 5, 5, 6, 77, 1000}, {3, 250, 251, 7_200_000}}) {
            for (long millis : round) {
                call(timed, null, millis);
                call(timed, "x\",le=\"1", 2 * millis);
            }
            assertSameAsTheCore();
        }
        assertEquals(11, meters.get("breaker.call.duration").tag("command", "").timer().count());
    }

    @Test
    void theStoreIsShown(@TempDir Path folder) throws Exception {
        try (Registry shared = new Registry(Map.of("store", folder.toUri().toString()));
                BreakerMetrics ofShared = new BreakerMetrics(shared)) {
            ofShared.bindTo(meters);
            assertSoon(() -> true, () -> meters.scrape().contains("breaker_store_up 1.0"));
        }
    }

    @Test
    void aBreakerThatIsMadeLaterIsSeenAndOneThatIsEvictedGoes() throws Exception {
        registry.configure(Map.of("max_breakers", 2));
        for (int number = 0; number < 10; number++) {
            call(registry.get("host" + number), null, 1);
        }
        assertSameAsTheCore();
        assertNotNull(meters.find("breaker.calls").tag("breaker", "host9").functionCounter());
        assertTrue(meters.find("breaker.calls").tag("breaker", "host0").meters().isEmpty());
    }

    @Test
    void manyBreakersAreAllSeen() throws Exception {
        for (int number = 0; number < 150; number++) {
            registry.get("host" + number);
        }
        assertSoon(() -> 150, () -> meters.find("breaker.in.flight").gauges().size());
    }

    @Test
    void closingRemovesTheMetersAndEndsTheThread() throws Exception {
        registry.get("before");
        metrics.close();
        registry.get("after");
        assertEquals(List.of(), meters.getMeters());
        assertSoon(() -> false, () -> Thread.getAllStackTraces().keySet().stream()
                .anyMatch(thread -> thread.getName().equals("libbreaker-micrometer")));
    }
}
