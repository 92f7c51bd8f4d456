package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.Result;
import libbreaker.Snapshot;
import libbreaker.State;
import libbreaker.Status;
import org.junit.jupiter.api.Test;

class HedgingTest {
    private static final Duration HEDGE_AFTER = Duration.ofMillis(100);

    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("search").clock(clock).hedgeAfter(HEDGE_AFTER);
    private final List<CompletableFuture<String>> stages = new ArrayList<>();

    private CompletableFuture<String> hang() {
        stages.add(new CompletableFuture<>());
        return stages.get(stages.size() - 1);
    }

    @Test
    void theWinnersValueArrivesAndTheEventsNameTheHedge() {
        Breaker breaker = builder.build();
        List<String> heard = new ArrayList<>();
        for (Event.Kind kind : Event.Kind.values()) {
            breaker.on(kind, event -> heard.add(event.kind() + (event.attempt() > 0 ? " " + event.attempt() : "")));
        }
        CompletableFuture<Result<String>> call = breaker.tryExecuteAsync(this::hang);
        clock.advance(HEDGE_AFTER);
        stages.get(0).complete("first");
        assertEquals(List.of("first", 2), List.of(call.join().value(), call.join().attempts()));
        assertEquals(List.of("started", "hedge 2", "started", "success", "ignored", "completed"), heard);
    }

    @Test
    void eachAttemptHasItsOwnTimeRemaining() {
        Breaker breaker = builder.hedges(2).timeout(Duration.ofMillis(300)).deadline(Duration.ofMillis(450)).build();
        List<Long> remaining = new ArrayList<>();
        breaker.executeAsync(() -> {
            remaining.add(Breaker.remaining().get().toMillis());
            return hang();
        });
        clock.advance(HEDGE_AFTER);
        clock.advance(HEDGE_AFTER);
        assertEquals(List.of(300L, 300L, 250L), remaining);
    }

    @Test
    void aHedgeThatFollowsAProbeIsNoProbe() {
        Breaker breaker = builder.build();
        breaker.trip(Duration.ofSeconds(1));
        clock.advance(Duration.ofSeconds(1));
        List<Status> inner = new ArrayList<>();
        breaker.executeAsync(() -> {
            if (!stages.isEmpty()) {
                breaker.trip();
            }
            inner.add(breaker.tryExecute(() -> "inner").status());
            return hang();
        });
        breaker.reset();
        clock.advance(HEDGE_AFTER);
        assertEquals(List.of(Status.OK, Status.REJECTED), inner);
    }

    @Test
    void aValueThatFailIfMatchesDoesNotWin() {
        Breaker breaker = builder.failIf("bad"::equals).build();
        CompletableFuture<String> call = breaker.executeAsync(this::hang);
        clock.advance(HEDGE_AFTER);
        stages.get(1).complete("bad");
        assertFalse(call.isDone());
        stages.get(0).complete("good");
        assertEquals("good", call.getNow(null));
    }

    @Test
    void anErrorEndsEveryAttempt() {
        Breaker breaker = builder.build();
        CompletableFuture<String> call = breaker.executeAsync(this::hang);
        clock.advance(HEDGE_AFTER);
        Error fatal = new AssertionError();
        stages.get(1).completeExceptionally(fatal);
        assertSame(fatal, call.handle((value, error) -> error).getNow(null));
        assertTrue(stages.get(0).isCancelled());
        assertEquals(0, breaker.snapshot().inFlight());
    }

    @Test
    void theCallersOwnTimeoutStopsAllAndCountsOnce() {
        Breaker breaker = builder.hedges(2).build();
        CompletableFuture<String> call = breaker.executeAsync(this::hang);
        clock.advance(HEDGE_AFTER);
        call.completeExceptionally(new TimeoutException());
        clock.advance(HEDGE_AFTER);
        assertTrue(stages.size() == 2 && stages.stream().allMatch(CompletableFuture::isCancelled));
        Snapshot snapshot = breaker.snapshot();
        assertEquals(List.of(1L, 1L, 0L), List.of(snapshot.timeouts(), snapshot.ignored(), snapshot.inFlight()));
    }

    @Test
    void anAttemptThatRunsOnHoldsItsSlotUntilItsOwnStageEnds() {
        Breaker breaker = builder.timeout(Duration.ofMillis(300)).maxConcurrent(2).build();
        CompletableFuture<String> call = breaker.executeAsync(() -> hang().minimalCompletionStage());
        clock.advance(HEDGE_AFTER);
        clock.advance(Duration.ofMillis(200));
        stages.get(1).complete("second");
        assertEquals("second", call.getNow(null));
        try (Permit other = breaker.start()) {
            assertEquals(Status.REJECTED, breaker.tryExecute(() -> 1).status());
            stages.get(0).complete("too late");
            assertEquals(Status.OK, breaker.tryExecute(() -> 1).status());
            other.success();
        }
    }

    @Test
    void aHedgeThatWaitsForTheExecutorDoesNotHoldUpTheAnswer() {
        Queue<Runnable> busy = new ArrayDeque<>();
        Breaker breaker = builder.executor(busy::add).build();
        CompletableFuture<String> call = breaker.executeAsync(this::hang);
        clock.advance(HEDGE_AFTER);
        assertEquals(1, busy.size());
        stages.get(0).complete("first");
        assertEquals("first", call.getNow(null));
        busy.remove().run();
        assertEquals(List.of(1, 0L), List.of(stages.size(), breaker.snapshot().hedges()));
    }

    @Test
    void aHedgeRunsInItsCallersContext() {
        ThreadLocal<String> request = new ThreadLocal<>();
        Breaker breaker = builder.context(task -> () -> {
            request.set("request 7");
            task.run();
            request.remove();
        }).build();
        CompletableFuture<String> call = breaker.executeAsync(
                () -> stages.isEmpty() ? hang() : CompletableFuture.completedFuture(request.get()));
        clock.advance(HEDGE_AFTER);
        assertEquals("request 7", call.getNow(null));
    }

    @Test
    void aSynchronousCallIsNotHedged() throws Exception {
        Breaker breaker = builder.build();
        breaker.executeRunnable(() -> clock.advance(Duration.ofSeconds(1)));
        assertEquals(List.of(1L, 0L), List.of(breaker.snapshot().successes(), breaker.snapshot().hedges()));
    }

    /** A timer that was left would keep the call, and so its target, for an hour. */
    @Test
    void noTimerOutlivesTheCall() throws Exception {
        for (boolean cancels : new boolean[] {false, true}) {
            Breaker breaker = Breaker.builder("timers").hedgeAfter(Duration.ofMillis(1)).hedges(2)
                    .timeout(Duration.ofHours(1)).build();
            Queue<CompletableFuture<String>> running = new ConcurrentLinkedQueue<>();
            breaker.on(Event.Kind.STARTED, event -> breaker.configure(it -> it.hedgeAfter(Duration.ofHours(1))));
            Callable<CompletableFuture<String>> target = () -> {
                CompletableFuture<String> stage = new CompletableFuture<>();
                running.add(stage);
                return stage;
            };
            CompletableFuture<String> call = breaker.executeAsync(target);
            Threads.until(() -> running.size() == 2);
            assertTrue(cancels ? call.cancel(true) : running.peek().complete("first"));
            Threads.until(() -> running.stream().allMatch(CompletableFuture::isDone));
            WeakReference<Object> kept = new WeakReference<>(target);
            target = null;
            call = null;
            running.clear();
            Threads.collectUntil(() -> kept.get() == null);
        }
    }

    @Test
    void racingAttemptsTimersAndCancelsLoseNothing() throws Exception {
        Breaker breaker = Breaker.builder("race").hedgeAfter(Duration.ofMillis(1)).hedges(2)
                .timeout(Duration.ofMillis(4)).retries(1).retryDelay(Duration.ZERO).option("retry_budget", "off")
                .injectDelay(Duration.ofMillis(2)).injectDelayRate(0.2).injectFailureRate(0.2)
                .option("mode", "force_closed").build();
        Queue<CompletableFuture<Integer>> started = new ConcurrentLinkedQueue<>();
        Threads.inParallel(4, () -> {
            for (int i = 0; i < 200; i++) {
                CompletableFuture<Integer> call = breaker.executeAsync(() -> {
                    int millis = ThreadLocalRandom.current().nextInt(6);
                    CompletableFuture<Integer> stage = new CompletableFuture<>();
                    started.add(stage);
                    return millis == 5 ? stage : stage.completeOnTimeout(millis, millis, TimeUnit.MILLISECONDS);
                });
                if (i % 4 == 0) {
                    call.orTimeout(2, TimeUnit.MILLISECONDS);
                }
                call.handle((value, error) -> null).join();
            }
            return null;
        });
        Threads.until(() -> breaker.snapshot().inFlight() == 0 && started.stream().allMatch(CompletableFuture::isDone));
        assertTrue(breaker.snapshot().hedges() > 0 && breaker.state() == State.CLOSED);
    }
}
