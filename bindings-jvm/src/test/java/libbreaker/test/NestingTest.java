package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CircuitOpenException;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.RejectedException;
import libbreaker.State;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Calls inside calls, on one breaker and on two. */
class NestingTest {
    private final ManualClock clock = new ManualClock();
    private final ExecutorService executor = Executors.newSingleThreadExecutor();
    private final BreakerBuilder builder = Breaker.builder("outer").clock(clock).closeAfter(1);

    @AfterEach
    void stopTheExecutor() {
        executor.shutdownNow();
    }

    private Breaker halfOpen() {
        Breaker breaker = builder.build();
        breaker.trip(Duration.ofSeconds(1));
        clock.advance(Duration.ofSeconds(1));
        return breaker;
    }

    @Test
    void everyFormOfCallJoinsTheProbeAroundIt() throws Exception {
        Breaker breaker = halfOpen();
        Breaker between = Breaker.builder("between").build();
        breaker.execute(() -> {
            breaker.execute(() -> breaker.execute(() -> 1));
            between.execute(() -> breaker.withCommand("inner").execute(() -> 1));
            breaker.executeAsync(() -> CompletableFuture.completedFuture(1)).get();
            breaker.start().success();
            assertEquals(State.HALF_OPEN, breaker.state());
            return null;
        });
        assertEquals(State.CLOSED, breaker.state());
        assertEquals(List.of(6L, 0L), List.of(breaker.snapshot().successes(), breaker.snapshot().rejected()));
    }

    @Test
    void aProbeLetsInNoOtherThreadAndNoOtherBreaker() throws Exception {
        Breaker breaker = halfOpen();
        Breaker other = halfOpen();
        Permit probeOfOther = other.start();
        breaker.execute(() -> {
            assertThrows(CircuitOpenException.class, other::start);
            return executor.submit(() -> assertThrows(CircuitOpenException.class, breaker::start)).get();
        });
        probeOfOther.close();
    }

    @Test
    void aThreadLeavesTheProbeWhenItsTargetReturnsAStage() {
        Breaker breaker = halfOpen();
        CompletableFuture<Integer> stage = new CompletableFuture<>();
        breaker.executeAsync(() -> stage);
        assertThrows(CircuitOpenException.class, breaker::start);
        stage.complete(1);
        assertEquals(State.CLOSED, breaker.state());
    }

    @Test
    void aProbeThatRunsOnTheExecutorIsJoinedThere() throws Exception {
        Breaker breaker = builder.executor(executor).retries(1).retryDelay(Duration.ofSeconds(2)).build();
        Thread caller = Thread.currentThread();
        CompletableFuture<String> answer = breaker.executeAsync(() -> Thread.currentThread() == caller
                ? Busy.<CompletionStage<String>>fail()
                : CompletableFuture.completedFuture(breaker.execute(() -> breaker.state().toString())));
        breaker.trip(Duration.ofSeconds(1));
        clock.advance(Duration.ofSeconds(5));
        assertEquals("half_open", answer.get());
        assertEquals(State.CLOSED, breaker.state());
    }

    @Test
    void anInnerCallCarriesTheProbeToItsRetriesAndFallback() throws Exception {
        Breaker breaker = halfOpen();
        Breaker between = Breaker.builder("between").executor(executor).retries(1).retryDelay(Duration.ofMillis(1))
                .build();
        AtomicInteger admitted = new AtomicInteger();
        Callable<CompletionStage<Integer>> inner =
                () -> CompletableFuture.completedFuture(breaker.execute(admitted::incrementAndGet));
        CompletableFuture<Integer> answer = breaker.executeAsync(() -> between.executeAsync(
                () -> inner.call().thenCompose(count -> CompletableFuture.<Integer>failedFuture(new Busy(null))),
                error -> inner.call()));
        assertEquals(3, answer.get());
        assertEquals(State.CLOSED, breaker.state());
    }

    @Test
    void aProbeThatCallsFromAThreadOfItsOwnRecoversOnTheNextTry() throws Exception {
        Breaker breaker = halfOpen();
        Callable<Integer> target = () -> executor.submit(() -> breaker.execute(() -> 1)).get();
        assertInstanceOf(CircuitOpenException.class, breaker.tryExecute(target).error().getCause());
        assertEquals(1, breaker.execute(target));
        assertEquals(State.CLOSED, breaker.state());
    }

    @Test
    void aPermitThatItsOwnCircuitFailedRecoversOnTheNextTry() throws Exception {
        Breaker breaker = halfOpen();
        breaker.start().failure(assertThrows(CircuitOpenException.class, () -> breaker.execute(() -> 1)));
        Permit permit = breaker.start();
        breaker.execute(() -> 1);
        permit.success();
        assertEquals(State.CLOSED, breaker.state());
    }

    @Test
    void anotherBreakersRejectionIsNeutralInEveryFormAndStillNamesThatBreaker() throws Exception {
        Breaker outer = builder.consecutiveFailures(1).build();
        Breaker inner = Breaker.builder("inner").clock(clock).build();
        inner.trip(Duration.ofMinutes(4));
        Callable<CompletableFuture<Integer>> refused = () -> inner.executeAsync(CompletableFuture::new);

        RejectedException error = assertThrows(RejectedException.class, () -> outer.execute(inner::start));
        assertTrue(error.getMessage().contains("\"inner\""), error.getMessage());
        assertEquals(inner.summary(), error.summary());
        assertEquals(Optional.of(Duration.ofMinutes(4)), error.retryAfter());
        assertEquals(7, outer.execute(() -> refused.call().get(), wrapped -> 7));
        assertEquals(7, outer.execute(() -> refused.call().join(), wrapped -> 7));
        assertInstanceOf(CircuitOpenException.class, outer.tryExecuteAsync(refused).get().error());
        outer.start().failure(error);
        assertEquals(List.of(5L, 0L), List.of(outer.snapshot().ignored(), outer.snapshot().failures()));
        assertEquals(State.CLOSED, outer.state());
    }

    @Test
    void anotherBreakersRejectionMakesNoRoomBesideAProbe() {
        Breaker breaker = halfOpen();
        Breaker other = builder.build();
        other.trip();
        breaker.tryExecute(other::start);
        Permit probe = breaker.start();
        assertThrows(CircuitOpenException.class, breaker::start);
        probe.close();
    }
}
