package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CallTimeoutException;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.Permit;
import libbreaker.Reason;
import libbreaker.RejectedException;
import libbreaker.Result;
import libbreaker.Snapshot;
import libbreaker.State;
import libbreaker.Status;
import org.junit.jupiter.api.Test;

class AsyncTest {
    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("payments").clock(clock);
    private final CompletableFuture<String> hung = new CompletableFuture<>();

    private static Throwable errorOf(CompletableFuture<?> future) {
        return assertThrows(ExecutionException.class, future::get).getCause();
    }

    /** The listener stands for another thread, which can advance the clock at the same point. */
    @Test
    void aWaitEndsThoughTheClockMovedBetweenWorkingItOutAndSettingItsTimer() {
        Breaker breaker = builder.retries(2).retryDelay(Duration.ofSeconds(1)).build();
        breaker.on(Event.Kind.FAILURE, event -> clock.advance(Duration.ofSeconds(5)));
        CompletableFuture<String> answer = breaker.executeAsync(Busy::fail);
        assertTrue(answer.isCompletedExceptionally());
        assertEquals(2, breaker.snapshot().retries());
    }

    @Test
    void theTargetsOwnErrorArrivesWhetherThrownOrStaged() {
        Breaker breaker = builder.ignore(List.of(Busy.class)).build();
        Busy error = new Busy(null);
        assertSame(error, errorOf(breaker.executeAsync(() -> CompletableFuture.failedFuture(error).thenApply(x -> x))));
        assertInstanceOf(Busy.class, errorOf(breaker.executeAsync(Busy::fail)));
        assertInstanceOf(NullPointerException.class, errorOf(breaker.executeAsync(() -> null)));
        assertEquals(List.of(2L, 0L), List.of(breaker.snapshot().ignored(), breaker.snapshot().inFlight()));
    }

    @Test
    void aTimeoutCancelsItsOwnTargetOnly() {
        Breaker breaker = builder.timeout(Duration.ofSeconds(1)).build();
        CompletableFuture<String> first = breaker.executeAsync(() -> hung);
        clock.advance(Duration.ofMillis(500));
        CompletableFuture<String> other = new CompletableFuture<>();
        CompletableFuture<String> second = breaker.executeAsync(() -> other);
        clock.advance(Duration.ofMillis(500));
        assertInstanceOf(CallTimeoutException.class, errorOf(first));
        assertTrue(hung.isCancelled());
        other.complete("ok");
        assertEquals("ok", second.getNow(null));
    }

    @Test
    void aTargetThatRunsOnKeepsItsSlotAndItsLateErrorIsDropped() {
        Breaker breaker = builder.timeout(Duration.ofSeconds(1)).maxConcurrent(1).fallback(error -> "fallback").build();
        CompletableFuture<String> answer = breaker.executeAsync(hung::minimalCompletionStage);
        clock.advance(Duration.ofSeconds(1));
        assertEquals("fallback", answer.getNow(null));
        Snapshot before = breaker.snapshot();
        assertEquals(Reason.BULKHEAD, assertThrows(RejectedException.class, breaker::start).reason());
        hung.completeExceptionally(new Busy(null));
        breaker.start().success();
        assertEquals(List.of(0L, 1L, 1L),
                List.of(before.inFlight(), breaker.snapshot().failures(), breaker.snapshot().fallbacks()));
    }

    @Test
    void aTargetThatNeverEndsLosesItsSlotAfterAsLongAgain() {
        Breaker breaker = builder.timeout(Duration.ofSeconds(1)).maxConcurrent(1).build();
        breaker.executeAsync(hung::minimalCompletionStage);
        clock.advance(Duration.ofSeconds(1));
        CompletableFuture<String> next = breaker.executeAsync(() -> CompletableFuture.completedFuture("no slot"));
        assertInstanceOf(RejectedException.class, errorOf(next));
        clock.advance(Duration.ofSeconds(1));
        breaker.start().success();
    }

    @Test
    void aCancelledTargetFreesItsSlotForItsOwnRetry() {
        Breaker breaker = builder.timeout(Duration.ofSeconds(1)).maxConcurrent(1).retries(1).retryDelay(Duration.ZERO)
                .build();
        var stages = new ArrayList<>(List.of(hung, CompletableFuture.completedFuture("ok")));
        CompletableFuture<String> answer = breaker.executeAsync(() -> stages.remove(0));
        clock.advance(Duration.ofSeconds(1));
        assertEquals("ok", answer.getNow(null));
    }

    @Test
    void aSlotIsFreedOnceThoughItsTargetEndsAfterLosingIt() {
        Breaker breaker = builder.timeout(Duration.ofSeconds(1)).maxConcurrent(1).build();
        breaker.executeAsync(hung::minimalCompletionStage);
        clock.advance(Duration.ofSeconds(1));
        clock.advance(Duration.ofSeconds(1));
        breaker.executeAsync(new CompletableFuture<>()::minimalCompletionStage);
        clock.advance(Duration.ofSeconds(1));
        hung.complete("late");
        assertEquals(Reason.BULKHEAD, assertThrows(RejectedException.class, breaker::start).reason());
    }

    @Test
    void aTimeoutSaysWhoseAndHowLong() {
        CompletableFuture<String> answer = builder.timeout(Duration.ofMillis(1500)).build().executeAsync(() -> hung);
        clock.advance(Duration.ofSeconds(2));
        assertEquals("the call through breaker \"payments\" timed out after 1.5s", errorOf(answer).getMessage());
    }

    @Test
    void theCallersOwnTimeoutOpensTheCircuit() throws Exception {
        Breaker breaker = builder.consecutiveFailures(1).build();
        CompletableFuture<String> quick = new CompletableFuture<>();
        breaker.executeAsync(() -> quick).cancel(true);
        assertTrue(quick.isCancelled());
        assertEquals(State.CLOSED, breaker.state());
        assertInstanceOf(TimeoutException.class,
                errorOf(breaker.executeAsync(() -> hung).orTimeout(1, TimeUnit.MILLISECONDS)));
        Threads.until(() -> breaker.state() == State.OPEN && hung.isCancelled());
    }

    @Test
    void aFallbacksStageIsAwaited() {
        CompletableFuture<String> answer = builder.build().executeAsync(Busy::fail, error -> hung);
        assertFalse(answer.isDone());
        hung.complete("later");
        assertEquals("later", answer.getNow(null));
    }

    @Test
    void theRealClockTimesOutAndRetries() throws Exception {
        Breaker breaker = Breaker.builder("real").timeout(Duration.ofMillis(2)).retries(2)
                .retryDelay(Duration.ofMillis(1)).build();
        Result<Object> result = breaker.tryExecuteAsync(CompletableFuture::new).get();
        assertEquals(List.of(Status.TIMED_OUT, 3), List.of(result.status(), result.attempts()));
    }

    @Test
    void aLongQueueDrainsInOrderOnEitherClock() throws Exception {
        for (BreakerBuilder options : List.of(builder, Breaker.builder("real"))) {
            Breaker breaker = options.maxConcurrent(1).maxQueue(5000).build();
            Permit holder = breaker.start();
            List<Integer> order = Collections.synchronizedList(new ArrayList<>());
            CompletableFuture<?>[] calls = IntStream.range(0, 5000)
                    .mapToObj(i -> breaker.executeAsync(() -> CompletableFuture.completedFuture(order.add(i))))
                    .toArray(CompletableFuture<?>[]::new);
            holder.success();
            CompletableFuture.allOf(calls).get();
            assertEquals(IntStream.range(0, 5000).boxed().collect(Collectors.toList()), order);
        }
    }

    @Test
    void aStageThatTheDependencyCancelsHasFailed() {
        Breaker breaker = builder.fallback(error -> "fallback").build();
        hung.cancel(true);
        assertEquals("fallback", breaker.executeAsync(() -> hung).getNow(null));
        assertEquals(1, breaker.snapshot().failures());
    }

    @Test
    void aTimeoutBeforeTheTargetReturnsLeavesTheFallbackToTheExecutor() {
        ManualClock time = new ManualClock();
        List<Runnable> queued = new ArrayList<>();
        Breaker breaker = Breaker.builder("early").clock(time).timeout(Duration.ofMillis(1)).executor(queued::add).build();
        CompletableFuture<String> answer = breaker.executeAsync(() -> {
            time.advance(Duration.ofMillis(1));
            return new CompletableFuture<String>();
        }, error -> CompletableFuture.completedFuture("spare"));
        assertFalse(answer.isDone());
        queued.remove(0).run();
        assertEquals("spare", answer.getNow(null));
    }

    @Test
    void fallbacksThatBlockDelayNobodysTimeout() throws Exception {
        Breaker breaker = Breaker.builder("real").timeout(Duration.ofMillis(1)).mode(Mode.FORCE_CLOSED).build();
        CountDownLatch together = new CountDownLatch(100);
        for (long left = together.getCount(); left > 0; left--) {
            breaker.executeAsync(CompletableFuture::new, error -> {
                together.countDown();
                together.await();
                return null;
            });
        }
        assertTrue(together.await(1, TimeUnit.MINUTES));
    }
}
