import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.bulkhead.BulkheadFullException;
import io.github.resilience4j.circuitbreaker.CallNotPermittedException;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import io.github.resilience4j.decorators.Decorators;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import io.github.resilience4j.retry.Retry;
import io.github.resilience4j.retry.internal.RetryImpl;
import io.github.resilience4j.timelimiter.TimeLimiter;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CircuitOpenException;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.Result;
import libbreaker.State;
import libbreaker.Status;
import org.junit.jupiter.api.Test;

/** The rows of the manual's table for resilience4j that {@link CircuitTest} does not reach. */
final class RowsTest {
    private static final Callable<String> DOWN = throwing(new IOException());
    private final ManualClock clock = new ManualClock();

    @Test
    void theDefaults() {
        CircuitBreakerConfig old = CircuitBreakerConfig.ofDefaults();
        assertEquals(List.of(50f, 100f), List.of(old.getFailureRateThreshold(), old.getSlowCallRateThreshold()));
        Map<String, Object> options = FromResilience4j.builder("ours", old).build().snapshot().options();
        Map.of("probes", "10", "reopenAfter", "5", "closeAfter", "6", "windowCalls", "100", "minCalls", "100", "openFor", "PT1M", "slowCall", "PT1M")
                .forEach((key, value) -> assertEquals(value, options.get(key).toString(), key));
    }

    @Test
    void aHungProbeReopensTheirsAndMakesRoomInOurs() throws InterruptedException {
        Duration wait = Duration.ofMillis(1);
        Pair pair = new Pair(
                CircuitBreakerConfig.custom().permittedNumberOfCallsInHalfOpenState(1).maxWaitDurationInHalfOpenState(wait),
                builder -> builder.probeLease(wait));
        CountDownLatch reopened = whenTheirsGoes(pair, CircuitBreaker.StateTransition.HALF_OPEN_TO_OPEN);
        pair.theirs.transitionToOpenState();
        pair.ours.trip();
        pair.moveTo(61_000);
        pair.startTheirs();
        reopened.await();

        assertNotNull(pair.startOurs());
        assertNull(pair.startOurs());
        pair.moveTo(61_001);
        assertNotNull(pair.startOurs());
        assertEquals(State.HALF_OPEN, pair.ours.state());
    }

    @Test
    void oursIsHalfOpenWithNoCall() throws InterruptedException {
        Pair pair = new Pair(
                CircuitBreakerConfig.custom().waitDurationInOpenState(Duration.ofMillis(1)).enableAutomaticTransitionFromOpenToHalfOpen(),
                Pair.AS_WRITTEN);
        CountDownLatch halfOpened = whenTheirsGoes(pair, CircuitBreaker.StateTransition.OPEN_TO_HALF_OPEN);
        // Its timer is lost if it fires before the circuit has finished opening, as it may on a busy machine.
        do {
            pair.theirs.reset();
            pair.theirs.transitionToOpenState();
        } while (!halfOpened.await(1, TimeUnit.SECONDS));
        pair.ours.trip();
        pair.moveTo(1);
        assertEquals(State.HALF_OPEN, pair.ours.state());
    }

    @Test
    void ignoredAndUnrecordedErrorsReachOnlyTheirFallback() throws Exception {
        Pair pair = new Pair(
                CircuitBreakerConfig.custom().ignoreExceptions(NoSuchElementException.class).recordExceptions(IOException.class),
                Pair.AS_WRITTEN);
        for (Exception error : List.of(new NoSuchElementException(), new IllegalStateException())) {
            assertEquals("fallback", theirsWithFallback(pair, throwing(error)));
            assertThrows(error.getClass(), () -> pair.ours.execute(throwing(error), any -> "fallback"));
        }
        assertEquals("fallback", theirsWithFallback(pair, DOWN));
        assertEquals("fallback", pair.ours.execute(DOWN, any -> "fallback"));
    }

    @Test
    void aRecordedResultReachesOnlyOurFallback() throws Exception {
        Pair pair = new Pair(CircuitBreakerConfig.custom().recordResult("bad"::equals), Pair.AS_WRITTEN);
        assertEquals("bad", theirsWithFallback(pair, () -> "bad"));
        assertEquals("fallback", pair.ours.execute(() -> "bad", any -> "fallback"));
    }

    @Test
    void retriesComeAtTheSameTimesOnlyWithAllThreeAdditions() {
        RetryImpl.setSleepFunction(millis -> clock.advance(Duration.ofMillis(millis)));
        Retry retry = Retry.ofDefaults("theirs");
        List<Duration> theirs = attemptTimes(target -> assertThrows(IOException.class, () -> retry.executeCallable(target)));
        assertEquals(90, theirs.size());

        Map<String, Object> additions = Map.of("retry_factor", 1, "retry_jitter", "0%", "retry_budget", "off");
        for (String leftOut : List.of("nothing", "retry_factor", "retry_jitter", "retry_budget")) {
            BreakerBuilder builder = ours().mode(Mode.FORCE_CLOSED).seed(1).retries(2).retryDelay(Duration.ofMillis(500));
            additions.forEach((key, value) -> builder.option(key, key.equals(leftOut) ? "default" : value));
            assertEquals(leftOut.equals("nothing"), theirs.equals(attemptTimes(builder.build()::tryExecute)), leftOut);
        }
    }

    @Test
    void onlyTheirRetryRepeatsIgnoredErrorsAndRejections() {
        List<Long> waits = new ArrayList<>();
        RetryImpl.setSleepFunction(waits::add);
        Pair pair = new Pair(CircuitBreakerConfig.custom().ignoreExceptions(IOException.class), builder -> builder.retries(2));
        Callable<String> theirs = Decorators.ofCallable(DOWN).withCircuitBreaker(pair.theirs).withRetry(Retry.ofDefaults("theirs")).decorate();
        assertThrows(IOException.class, theirs::call);
        assertThrows(IOException.class, () -> pair.ours.execute(DOWN));

        pair.theirs.transitionToOpenState();
        pair.ours.trip();
        assertThrows(CallNotPermittedException.class, theirs::call);
        assertThrows(CircuitOpenException.class, () -> pair.ours.execute(DOWN));
        assertEquals(4, waits.size());
        assertEquals(0, pair.ours.snapshot().retries());
    }

    @Test
    void aFullBulkheadRejectsAtOnceAndFailsOnlyTheirCircuit() {
        Bulkhead bulkhead = Bulkhead.ofDefaults("theirs");
        assertEquals(Duration.ZERO, bulkhead.getBulkheadConfig().getMaxWaitDuration());
        Pair pair = new Pair(CircuitBreakerConfig.custom(), builder -> builder.maxConcurrent(25));
        for (int call = 0; call < 30; call++) {
            assertEquals(bulkhead.tryAcquirePermission(), pair.startOurs() != null);
        }
        assertThrows(BulkheadFullException.class, Decorators.ofCallable(DOWN).withBulkhead(bulkhead).withCircuitBreaker(pair.theirs)::call);
        assertEquals(1, pair.theirs.getMetrics().getNumberOfFailedCalls());
        assertEquals(0, pair.ours.snapshot().windowFailures());
    }

    @Test
    void aFullBulkheadRejectsAfterItsWait() {
        Duration wait = Duration.ofMillis(20);
        Bulkhead bulkhead = Bulkhead.of("theirs", BulkheadConfig.custom().maxConcurrentCalls(1).maxWaitDuration(wait).build());
        bulkhead.acquirePermission();
        long began = System.nanoTime();
        assertFalse(bulkhead.tryAcquirePermission());
        assertTrue(System.nanoTime() - began >= wait.toNanos());

        Breaker breaker = ours().maxConcurrent(1).maxWait(wait).build();
        hang(breaker);
        assertEndsAfter(wait, Status.REJECTED, hang(breaker));
    }

    @Test
    void onlyOurRateIsRefilledWithinThePeriod() {
        RateLimiter limiter = RateLimiter.of("theirs", RateLimiterConfig.custom()
                .limitForPeriod(4).limitRefreshPeriod(Duration.ofHours(4)).timeoutDuration(Duration.ofHours(4)).build());
        Breaker breaker = ours().rateLimit("4/4h").maxWait(Duration.ofHours(4)).build();
        for (int call = 0; call < 4; call++) {
            assertEquals(0, limiter.reservePermission());
            assertTrue(succeed(breaker).join().ok());
        }
        assertEquals(3, Duration.ofNanos(limiter.reservePermission()).toHours());
        assertEndsAfter(Duration.ofHours(1), Status.OK, succeed(breaker));
    }

    @Test
    void aCallOverTheRateWaitsOnlyWithMaxWait() {
        RateLimiter limiter = RateLimiter.of("theirs", RateLimiterConfig.custom().limitForPeriod(1).limitRefreshPeriod(Duration.ofSeconds(4)).build());
        assertEquals(Duration.ofSeconds(5), limiter.getRateLimiterConfig().getTimeoutDuration());
        limiter.acquirePermission();
        assertTrue(limiter.reservePermission() >= 0);

        Breaker breaker = ours().rateLimit("1/4s").build();
        succeed(breaker);
        assertEquals(Status.REJECTED, succeed(breaker).join().status());
        breaker.configure(options -> options.maxWait(Duration.ofSeconds(5)));
        assertEndsAfter(Duration.ofSeconds(4), Status.OK, succeed(breaker));
    }

    @Test
    void aTimeLimitEndsAHungCall() {
        Duration limit = TimeLimiter.ofDefaults().getTimeLimiterConfig().getTimeoutDuration();
        assertEquals(Duration.ofSeconds(1), limit);
        assertThrows(TimeoutException.class, () -> TimeLimiter.of(Duration.ofMillis(1)).executeFutureSupplier(CompletableFuture::new));
        assertEndsAfter(limit, Status.TIMED_OUT, hang(ours().timeout(limit).build()));
    }

    @Test
    void theModesAdmitTheSameCalls() {
        Map.<Mode, Consumer<CircuitBreaker>>of(
                Mode.FORCE_OPEN, CircuitBreaker::transitionToForcedOpenState,
                Mode.FORCE_CLOSED, CircuitBreaker::transitionToDisabledState,
                Mode.DRY_RUN, CircuitBreaker::transitionToMetricsOnlyState).forEach((mode, transition) -> {
                    Pair pair = new Pair(CircuitBreakerConfig.custom(), builder -> builder.mode(mode));
                    transition.accept(pair.theirs);
                    for (int call = 0; call < 200; call++) {
                        boolean open = mode == Mode.FORCE_OPEN;
                        Exception theirs = assertThrows(Exception.class, () -> pair.theirs.executeCallable(DOWN));
                        assertEquals(open ? CallNotPermittedException.class : IOException.class, theirs.getClass());
                        assertEquals(open ? CircuitOpenException.class : IOException.class, pair.ours.tryExecute(DOWN).error().getClass());
                    }
                    assertEquals(pair.theirs.getMetrics().getNumberOfFailedCalls(), pair.ours.snapshot().windowFailures(), mode.toString());
                });
    }

    private BreakerBuilder ours() {
        return Breaker.builder("ours").clock(clock);
    }

    /** When each attempt of 30 failing calls began. */
    private List<Duration> attemptTimes(Consumer<Callable<String>> library) {
        Duration began = clock.now();
        List<Duration> times = new ArrayList<>();
        for (int call = 0; call < 30; call++) {
            library.accept(() -> {
                times.add(clock.now().minus(began));
                return DOWN.call();
            });
        }
        return times;
    }

    private void assertEndsAfter(Duration time, Status status, CompletableFuture<Result<String>> call) {
        clock.advance(time.minusMillis(1));
        assertFalse(call.isDone());
        clock.advance(Duration.ofMillis(1));
        assertEquals(status, call.join().status());
    }

    private static CountDownLatch whenTheirsGoes(Pair pair, CircuitBreaker.StateTransition transition) {
        CountDownLatch gone = new CountDownLatch(1);
        pair.theirs.getEventPublisher().onStateTransition(event -> {
            if (event.getStateTransition() == transition) {
                gone.countDown();
            }
        });
        return gone;
    }

    private static String theirsWithFallback(Pair pair, Callable<String> target) throws Exception {
        return Decorators.ofCallable(target).withCircuitBreaker(pair.theirs).withFallback(error -> "fallback").call();
    }

    private static CompletableFuture<Result<String>> hang(Breaker breaker) {
        return breaker.tryExecuteAsync(CompletableFuture<String>::new);
    }

    private static CompletableFuture<Result<String>> succeed(Breaker breaker) {
        return breaker.tryExecuteAsync(() -> CompletableFuture.completedFuture("good"));
    }

    private static Callable<String> throwing(Exception error) {
        return () -> {
            throw error;
        };
    }
}
