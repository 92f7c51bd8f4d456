import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig.SlidingWindowType;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import libbreaker.BreakerBuilder;
import org.junit.jupiter.api.Test;

/** The manual's mapping of a circuit, beside resilience4j on the same traffic. */
final class CircuitTest {
    private static final Consumer<BreakerBuilder> PROBES_ALONE = builder -> builder.closeAfter(1).reopenAfter(1);

    @Test
    void theDifferencesAreExactlyThoseListed() throws IOException {
        Set<String> met = new TreeSet<>();
        runDefaults(Pair.AS_WRITTEN, met::add);
        runRandomConfigurations(Pair.AS_WRITTEN, met::add);

        Set<String> listed = new TreeSet<>();
        Pattern.compile("(?m)^\\| (?!Difference)(.+?) \\|").matcher(section()).results().forEach(row -> listed.add(row.group(1)));
        assertEquals(listed, met);
    }

    @Test
    void wrongMappingsOfTheDefaultsFail() {
        Map<String, Consumer<BreakerBuilder>> wrong = new HashMap<>(Map.of("probes alone", PROBES_ALONE));
        Map.of(
                "close_after", List.of(5, 7, 10),
                "reopen_after", List.of(4, 6),
                "probes", List.of(1),
                "failure_rate", List.of("49%", "51%"),
                "window_calls", List.of(101),
                "min_calls", List.of(20),
                "open_for", List.of("59s", "61s"),
                "failing_for", List.of("1s"))
                .forEach((key, values) -> values.forEach(value -> wrong.put(key + " " + value, it -> it.option(key, value))));
        wrong.forEach((name, change) -> assertThrows(Referee.Unlisted.class, () -> runDefaults(change, met -> {}), name));
    }

    @Test
    void mappingsThatLeaveSomethingOutFail() {
        Map.<String, Consumer<BreakerBuilder>>of(
                "probes alone", PROBES_ALONE,
                "no limit on probes", builder -> builder.probes(100),
                "no slow calls", builder -> builder.option("slow_call_rate", "off"),
                "no recordExceptions", builder -> builder.ignore(List.of(NoSuchElementException.class)),
                "no ignoreExceptions", builder -> builder.ignore(List.of(IllegalStateException.class)),
                "no recordResult", builder -> builder.failIf(value -> false))
                .forEach((name, change) -> assertThrows(Referee.Unlisted.class, () -> runRandomConfigurations(change, met -> {}), name));
    }

    /** Here nothing brings the two together again, as nothing would in production. */
    @Test
    void theSharesAreAsStated() throws IOException {
        int calls = 0;
        int different = 0;
        int theyRejected = 0;
        int weRejected = 0;
        for (int seed = 0; seed < 20; seed++) {
            Pair pair = new Pair(CircuitBreakerConfig.custom(), Pair.AS_WRITTEN);
            Map<Traffic.Call, CompletableFuture<String>> theirs = new HashMap<>();
            Map<Traffic.Call, CompletableFuture<String>> ours = new HashMap<>();
            for (Traffic.Step step : Traffic.steady(new Random(seed))) {
                Traffic.Call call = step.call();
                pair.moveTo(step.time());
                if (step.starts()) {
                    theirs.put(call, pair.startTheirs());
                    ours.put(call, pair.startOurs());
                    calls++;
                    theyRejected += theirs.get(call) == null ? 1 : 0;
                    weRejected += ours.get(call) == null ? 1 : 0;
                    different += (theirs.get(call) == null) == (ours.get(call) == null) ? 0 : 1;
                } else {
                    Pair.end(theirs.remove(call), call.outcome());
                    Pair.end(ours.remove(call), call.outcome());
                }
            }
        }
        String stated = String.format(Locale.ROOT, "resilience4j rejects %.1f%% of calls and libbreaker %.1f%%, and %.1f%% are run by one",
                100.0 * theyRejected / calls, 100.0 * weRejected / calls, 100.0 * different / calls);
        assertTrue(section().contains(stated), "The manual should say: " + stated);
    }

    private static void runDefaults(Consumer<BreakerBuilder> change, Consumer<String> met) {
        for (int seed = 0; seed < 3; seed++) {
            new Referee(new Pair(CircuitBreakerConfig.custom(), change), met).run(Traffic.steady(new Random(seed)));
        }
    }

    private static void runRandomConfigurations(Consumer<BreakerBuilder> change, Consumer<String> met) {
        Random random = new Random(0);
        for (int round = 0; round < 300; round++) {
            boolean timed = random.nextInt(3) == 0;
            CircuitBreakerConfig.Builder settings = CircuitBreakerConfig.custom()
                    .slidingWindowType(timed ? SlidingWindowType.TIME_BASED : SlidingWindowType.COUNT_BASED)
                    .slidingWindowSize(random.nextInt(1, timed ? 16 : 41))
                    .minimumNumberOfCalls(random.nextInt(1, 31))
                    .failureRateThreshold(random.nextInt(10, 201) / 2f)
                    .permittedNumberOfCallsInHalfOpenState(random.nextInt(1, 13))
                    .waitDurationInOpenState(Duration.ofMillis(random.nextInt(100, 3000)));
            if (random.nextInt(3) == 0) {
                settings.slowCallRateThreshold(random.nextInt(10, 101)).slowCallDurationThreshold(Duration.ofMillis(random.nextInt(20, 400)));
            }
            List<Traffic.Outcome> rare = new ArrayList<>();
            if (random.nextBoolean()) {
                settings.ignoreExceptions(NoSuchElementException.class).recordResult(Pair.BAD_VALUE::equals);
                rare.addAll(List.of(Traffic.Outcome.IGNORED, Traffic.Outcome.BAD_VALUE));
            }
            if (random.nextInt(5) == 0) {
                settings.recordExceptions(IOException.class);
                rare.add(Traffic.Outcome.UNRECORDED);
            }
            new Referee(new Pair(settings, change), met).run(Traffic.varied(random, rare));
        }
    }

    private static String section() throws IOException {
        return Files.readString(Path.of("docs/migrating.md")).split("### Where the circuits still differ")[1].split("\n## ")[0];
    }
}
