package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.Executor;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.Registry;
import libbreaker.RejectedException;
import libbreaker.Snapshot;
import org.junit.jupiter.api.Test;

/** The fast lane changes nothing that a user can see. */
class LaneTest {
    @Test
    void theSameTrafficEndsTheSameWayWithTheLaneShut() {
        for (int seed = 0; seed < 100; seed++) {
            assertEquals(new Traffic(seed, true).play(), new Traffic(seed, false).play(), "seed " + seed);
        }
    }

    @Test
    void aCallWithEverythingThatTheLaneAllowsStaysOnIt() throws Exception {
        Breaker breaker = Breaker.builder("a").clock(new ManualClock()).timeout(Duration.ofSeconds(1)).retries(1)
                .retryIf(error -> true).maxConcurrent(1).histogram(true).build();
        List<String> frames = new ArrayList<>();
        breaker.on(Event.Kind.SUCCESS, event -> frames.add(Arrays.toString(new Throwable().getStackTrace())));
        breaker.execute(() -> 1);
        breaker.executeAsync(() -> CompletableFuture.completedFuture(1));
        breaker.start().success();
        assertEquals(3, frames.stream().filter(stack -> stack.contains("Lane.leave")).count(), frames.toString());
    }

    @Test
    void threadsKeepToTheSlotsAndLoseNoCount() throws Exception {
        Registry registry = new Registry();
        Breaker breaker = registry.get("a", options -> options.maxConcurrent(2).histogram(true));
        AtomicInteger inside = new AtomicInteger();
        LongAdder heard = new LongAdder();
        LongAdder admitted = new LongAdder();
        breaker.on(Event.Kind.SUCCESS, event -> heard.increment());
        Threads.inParallel(4, () -> {
            for (int call = 0; call < 20_000; call++) {
                breaker.tryExecute(() -> {
                    assertTrue(inside.incrementAndGet() <= 2);
                    admitted.increment();
                    return inside.decrementAndGet();
                });
                if (call % 100 == 0) {
                    breaker.state();
                }
            }
            return null;
        });
        Snapshot last = breaker.snapshot();
        assertEquals(List.of(admitted.sum(), admitted.sum(), 0L),
                List.of(last.successes(), heard.sum(), last.inFlight()));
        assertTrue(registry.prometheus().lines()
                .anyMatch(line -> line.contains("_count{") && line.endsWith(" " + admitted.sum())));
    }

    /** Overlapping calls and permits on a breaker with random options, and a log of all that they show. */
    private static final class Traffic {
        private static final List<Map.Entry<String, Object>> CHOICES = List.of(Map.entry("timeout", "50ms"),
                Map.entry("deadline", "70ms"), Map.entry("slow_call", "20ms"), Map.entry("histogram", true),
                Map.entry("retries", 1), Map.entry("consecutive_failures", 3), Map.entry("abandoned_after", "20ms"));
        private static final long[] MICROSECONDS = {0, 0, 0, 400, 1000, 7000, 20_000, 49_000, 50_000, 400_000};

        private final Random random;
        private final ManualClock clock = new ManualClock();
        private final Registry registry = new Registry(Map.of(), clock);
        private final Breaker breaker;
        private final List<String> log = new ArrayList<>();
        /** Each ends a stage, a call or a permit. */
        private final List<Runnable> endings = new ArrayList<>();
        /** A synchronous call would wait for ever in a queue. */
        private final boolean queues;
        private int calls;

        Traffic(int seed, boolean shut) {
            random = new Random(new Random(seed).nextLong());
            queues = random.nextInt(4) == 0;
            breaker = registry.get("a", options -> {
                options.option("seed", 1).openFor(Duration.ofMillis(300));
                CHOICES.stream().filter(choice -> random.nextBoolean())
                        .forEach(choice -> options.option(choice.getKey(), choice.getValue()));
                if (queues || random.nextBoolean()) {
                    options.maxConcurrent(2).maxQueue(queues ? 2 : 0);
                }
                if (random.nextBoolean()) {
                    options.retryIf(error -> log.add("retry after " + error) && random.nextBoolean());
                }
            });
            for (Event.Kind kind : List.of(Event.Kind.SUCCESS, Event.Kind.FAILURE, Event.Kind.OPENED)) {
                if (random.nextBoolean()) {
                    breaker.on(kind, this::hear);
                    registry.on(kind, this::hear);
                }
            }
            if (shut) {
                breaker.on(Event.Kind.STARTED, event -> {});
            }
        }

        List<String> play() {
            for (int step = 0; step < 80; step++) {
                int choice = random.nextInt(10);
                Executor executor = random.nextInt(5) == 0 ? breaker.withRetries(0) : breaker;
                if (choice < 2 && !queues) {
                    log.add(executor.tryExecute(this::target) + ", interrupted " + Thread.interrupted());
                } else if (choice < 4) {
                    callAsync(executor);
                } else if (choice < 5) {
                    takePermit();
                } else if (choice < 9 && !endings.isEmpty()) {
                    endings.remove(random.nextInt(endings.size())).run();
                } else {
                    passTime();
                }
                if (random.nextInt(20) == 0) {
                    log.add(breaker.snapshot().toString());
                }
            }
            log.add(breaker.snapshot() + registry.prometheus());
            return log;
        }

        private void hear(Event event) {
            log.add(Arrays.asList(event, event.duration(), event.timedOut(), event.command(), event.bulkhead())
                    .toString());
        }

        private void passTime() {
            clock.advance(Duration.ofNanos(1000 * MICROSECONDS[random.nextInt(MICROSECONDS.length)]));
        }

        private int target() throws Exception {
            log.add("remaining " + Breaker.remaining());
            passTime();
            int roll = random.nextInt(10);
            if (roll == 0) {
                throw new InterruptedException();
            }
            return roll < 3 ? Busy.<Integer>fail() : roll;
        }

        private void callAsync(Executor executor) {
            int number = ++calls;
            CompletableFuture<?> call = executor.tryExecuteAsync(() -> {
                log.add(number + " has " + Breaker.remaining());
                CompletableFuture<Integer> stage = new CompletableFuture<>();
                stage.whenComplete((value, error) -> log.add(number + " cancelled " + stage.isCancelled()));
                endings.add(random.nextInt(4) == 0
                        ? () -> stage.completeExceptionally(new Busy(null))
                        : () -> stage.complete(number));
                return stage;
            });
            call.whenComplete((result, error) -> log.add(number + " ended with " + result + " at " + clock.now()));
            if (random.nextInt(5) == 0) {
                endings.add(() -> call.cancel(true));
            }
        }

        private void takePermit() {
            try {
                Permit permit = breaker.start();
                endings.add(random.nextInt(4) == 0 ? permit::failure : permit::success);
            } catch (RejectedException rejection) {
                log.add(rejection.getMessage());
            }
        }
    }
}
