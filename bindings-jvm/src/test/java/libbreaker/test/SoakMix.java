package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.Result;
import libbreaker.Rule;
import libbreaker.Snapshot;
import libbreaker.Status;

/** The part of {@link Soak} that takes a breaker through the options of tests/soak-mix.txt. */
final class SoakMix {
    private static final int THREADS = 4;
    private static final int CALLS_A_LINE = 4000;
    private static final Exception FAILURE = new Busy(null);

    private final Breaker breaker = Breaker.builder("mix").openFor(Duration.ofMillis(1)).build();
    private final List<String> lines;
    private final AtomicLong calls = new AtomicLong();
    private final LongAdder attempts = new LongAdder();
    private final LongAdder targetsRun = new LongAdder();
    private final LongAdder successes = new LongAdder();
    /** Those that took long enough to have passed a timeout. */
    private final LongAdder slowSuccesses = new LongAdder();
    /** The options that were seen to take effect. */
    private final Set<String> effects = ConcurrentHashMap.newKeySet();

    SoakMix() throws IOException {
        lines = new ArrayList<>(Files.readAllLines(Path.of("tests/soak-mix.txt")));
        lines.removeIf(line -> line.startsWith("#"));
        breaker.on(Event.Kind.REJECTED, event -> note("dry_run", event.dryRun()));
        breaker.on(Event.Kind.HEDGE, event -> note("hedges", event.attempt() == 5));
        breaker.on(Event.Kind.RETRY, event -> note("retry_factor", event.delay().get().toMillis() == 3));
        breaker.on(Event.Kind.OPENED, event -> note("adaptive_circuit", event.rule().get() == Rule.FAILURE_SCORE));
    }

    Void run(long lineCount) throws Exception {
        Threads.inParallel(THREADS, () -> {
            for (long left = lineCount * CALLS_A_LINE / THREADS; left > 0; left--) {
                call(calls.getAndIncrement());
            }
            return null;
        });
        return null;
    }

    void check() {
        Snapshot end = breaker.snapshot();
        System.out.println(end);
        assertEquals(attempts.sum(), end.successes() + end.failures() + end.ignored());
        assertEquals(List.of(0L, 0L), List.of(end.inFlight(), end.queued()));
        // A value that comes late reaches its caller, but is counted as a timeout.
        long late = successes.sum() - end.successes();
        assertTrue(late >= 0 && late <= slowSuccesses.sum(), late + " of " + slowSuccesses);
        // An attempt that ends during its injected delay runs no target either.
        long cutShort = attempts.sum() - targetsRun.sum() - end.injectedFailures();
        assertTrue(cutShort >= 0 && cutShort <= end.injectedDelays(), cutShort + " attempts did not run");
        assertFalse(List.of(end.hedges(), end.ignored(), end.timeouts(), end.injectedFailures(), end.injectedDelays())
                .contains(0L));
        assertEquals(Set.of("adaptive_circuit", "adaptive_limit", "dry_run", "hedges", "retry_factor"), effects);
        configure("mode=force_closed adaptive_limit=false max_concurrent=1");
        breaker.start().close();
    }

    /** Each line gets a few slow calls, then an outage, and then healthy calls. */
    private void call(long number) throws Exception {
        long place = number % CALLS_A_LINE;
        if (place == 0) {
            Snapshot learned = breaker.snapshot();
            note("adaptive_limit", learned.usualDuration().isPresent() && learned.usualFailureRate().isEmpty());
            configure(lines.get((int) (number / CALLS_A_LINE % lines.size())));
        }
        AtomicInteger slowAttempts = new AtomicInteger(place < 400 && place % 50 == 25 ? 4 : 0);
        // A busy machine needs longer to start four hedges, so wait for that until it has been seen.
        long wait = effects.contains("hedges") ? 20 : 200;
        long began = System.nanoTime();
        Result<Long> result = number % 4 == 0 ? breaker.tryExecute(() -> answer(place))
                : breaker.tryExecuteAsync(() -> slowAttempts.getAndDecrement() > 0
                        ? new CompletableFuture<Long>().completeOnTimeout(answer(place), wait, TimeUnit.MILLISECONDS)
                        : CompletableFuture.completedFuture(answer(place))).get();
        attempts.add(result.attempts());
        successes.add(result.ok() ? 1 : 0);
        slowSuccesses.add(result.ok() && System.nanoTime() - began >= 5_000_000 ? 1 : 0);
        if (result.status() == Status.REJECTED) {
            // Or one open period would take the rest of the line's calls.
            Thread.sleep(1);
        }
    }

    private Long answer(long place) throws Exception {
        targetsRun.increment();
        if (place >= 500 && place < 550) {
            throw FAILURE;
        }
        return place;
    }

    private void configure(String line) {
        breaker.configure(options -> {
            for (String pair : line.split(" ")) {
                options.option(pair.split("=")[0], pair.split("=")[1]);
            }
        });
    }

    private void note(String option, boolean tookEffect) {
        if (tookEffect) {
            effects.add(option);
        }
    }
}
