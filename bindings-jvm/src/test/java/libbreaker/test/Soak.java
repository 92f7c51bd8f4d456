package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.Permit;
import libbreaker.RejectedException;
import libbreaker.Snapshot;
import libbreaker.Subscription;

/** Millions of mixed calls. The totals must add up, no slot may be lost, and memory must stay flat. */
final class Soak {
    private static final int ROUNDS = 10;
    private static final int THREADS = 4;
    private static final int SLOTS = 3;
    private static final Exception FAILURE = new Busy(null);

    private final Breaker breaker = Breaker.builder("soak").maxQueue(2).maxWait(Duration.ofMillis(2))
            .openFor(Duration.ofMillis(1)).retryDelay(Duration.ZERO).ignore(List.of(IllegalStateException.class))
                    .build();
    private final LongAdder attempts = new LongAdder();
    private final LongAdder successes = new LongAdder();
    private final LongAdder fallbacks = new LongAdder();
    /** Calls that were cancelled while they waited. Each may have been admitted, and counted, without running. */
    private final LongAdder cancelledWaiting = new LongAdder();
    private final AtomicLong seeds = new AtomicLong();

    public static void main(String[] arguments) throws Exception {
        Logger logger = Logger.getLogger("libbreaker");
        logger.setFilter(record -> false);
        new Soak().run(Long.parseLong(arguments[0]));
        Reference.reachabilityFence(logger);
    }

    private void run(long calls) throws Exception {
        SoakMix mix = new SoakMix();
        long[] resident = new long[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            Future<?> mixing = Threads.spawn(() -> mix.run(Math.max(2, calls / 1_250_000)));
            Threads.inParallel(THREADS, () -> {
                SplittableRandom random = new SplittableRandom(seeds.incrementAndGet());
                for (long left = calls / ROUNDS / THREADS; left > 0; left--) {
                    call(random);
                }
                return null;
            });
            mixing.get();
            System.gc();
            resident[round] = Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) * 4;
        }
        // The library's own threads may still be ending calls that were cancelled.
        Thread.sleep(1000);
        Snapshot totals = breaker.snapshot();
        System.out.println(totals + "\nresident KiB after each round: " + Arrays.toString(resident));
        long neverRan = totals.successes() + totals.failures() + totals.ignored() - attempts.sum();
        assertTrue(neverRan >= 0 && neverRan <= cancelledWaiting.sum(), neverRan + " of " + cancelledWaiting);
        assertEquals(successes.sum(), totals.successes());
        assertEquals(List.of(fallbacks.sum(), 0L, 0L), List.of(totals.fallbacks(), totals.inFlight(), totals.queued()));
        assertTrue(totals.timeouts() > 0 && totals.retries() > 0 && totals.rejected() > 0);
        breaker.reset();
        breaker.configure(options -> options.maxConcurrent(SLOTS));
        Stream.generate(breaker::start).limit(SLOTS).collect(Collectors.toList()).forEach(Permit::close);
        mix.check();
        // The smallest leak there could be, 16 bytes a call, is twice this.
        assertTrue(resident[ROUNDS - 1] - resident[ROUNDS / 2 - 1] < calls / 2 * 8 / 1024, "memory grew");
    }

    private void call(SplittableRandom random) throws Exception {
        int dice = random.nextInt(10_000);
        if (dice < 2) {
            breaker.configure(options ->
                    options.retries(random.nextInt(2)).option("maxConcurrent", random.nextBoolean() ? SLOTS : "off"));
        }
        if (dice < 20) {
            breaker.withTimeout(Duration.ofMillis(1)).tryExecuteAsync(() -> counted(new CompletableFuture<>())).get();
        } else if (dice < 100) {
            Subscription subscription = breaker.on(Event.Kind.COMPLETED, event -> Integer.parseInt("throws"));
            breaker.tryExecute(() -> succeeding(1));
            subscription.close();
        } else if (dice < 500) {
            cancelledWaiting.increment();
            boolean cancelled = breaker.tryExecuteAsync(() -> {
                cancelledWaiting.decrement();
                return counted(new CompletableFuture<>());
            }).cancel(true);
            cancelledWaiting.add(cancelled ? 0 : -1);
        } else if (dice < 600) {
            breaker.tryExecute(() -> raise(new IllegalStateException()));
        } else if (dice < 2000) {
            breaker.execute(() -> raise(FAILURE), error -> {
                fallbacks.increment();
                return null;
            });
        } else if (dice < 3000) {
            try (Permit permit = breaker.start()) {
                succeeding(permit).success();
            } catch (RejectedException rejected) {
                Thread.yield();
            }
        } else if (dice < 5000) {
            breaker.tryExecuteAsync(() -> succeeding(CompletableFuture.completedFuture(1))).get();
        } else {
            breaker.tryExecute(() -> succeeding(1));
        }
    }

    private <T> T counted(T value) {
        attempts.increment();
        return value;
    }

    private <T> T succeeding(T value) {
        successes.increment();
        return counted(value);
    }

    private Object raise(Exception error) throws Exception {
        throw counted(error);
    }
}
