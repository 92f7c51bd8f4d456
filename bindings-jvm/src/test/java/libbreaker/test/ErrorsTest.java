package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.BreakerException;
import libbreaker.CallTimeoutException;
import libbreaker.CircuitOpenException;
import libbreaker.ConfigException;
import libbreaker.FailedResultException;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.Reason;
import libbreaker.RejectedException;
import org.junit.jupiter.api.Test;

/** Causes, wrappers, exceptions that fakes make, and the forms that throw no checked exception. */
class ErrorsTest {
    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("payments").clock(clock);

    private static Callable<Object> throwing(Exception error) {
        return () -> {
            throw error;
        };
    }

    private static List<Exception> wrapped(Exception error) {
        return List.of(new ExecutionException(error), new CompletionException(error),
                new ExecutionException(new CompletionException(error)));
    }

    private static Throwable causeOfRejection(Breaker breaker) {
        return assertThrows(CircuitOpenException.class, () -> breaker.execute(() -> 1)).getCause();
    }

    @Test
    void aRejectionsCauseIsTheFailureThatLastOpenedTheCircuit() {
        Breaker breaker = builder.consecutiveFailures(2).reopenAfter(1).build();
        Busy opening = new Busy(null);
        Permit straggler = breaker.start();
        breaker.tryExecute(Busy::fail);
        breaker.tryExecute(throwing(opening));
        straggler.failure(new Busy(null));
        assertSame(opening, causeOfRejection(breaker));
        assertSame(opening, assertThrows(CircuitOpenException.class, breaker::start).getCause());
        assertSame(opening, breaker.tryExecuteAsync(CompletableFuture::new).join().error().getCause());

        clock.advance(Duration.ofHours(1));
        Busy reopening = new Busy(null);
        breaker.start().failure(reopening);
        assertSame(reopening, causeOfRejection(breaker));
        breaker.trip();
        assertNull(causeOfRejection(breaker));
    }

    @Test
    void aTimeoutCanBeTheCause() {
        Breaker breaker = builder.consecutiveFailures(1).timeout(Duration.ofSeconds(1)).build();
        breaker.executeAsync(CompletableFuture::new);
        clock.advance(Duration.ofSeconds(1));
        assertInstanceOf(CallTimeoutException.class, causeOfRejection(breaker));
    }

    @Test
    void aClosedCircuitLetsGoOfTheCause() throws Exception {
        Breaker breaker = builder.consecutiveFailures(1).closeAfter(1).build();
        WeakReference<Exception> cause = new WeakReference<>(breaker.tryExecute(Busy::fail).error());
        clock.advance(Duration.ofHours(1));
        breaker.execute(() -> 1);
        Threads.collectUntil(() -> cause.get() == null);
        assertEquals(1, breaker.execute(() -> 1));
    }

    @Test
    void ignoreSeesThroughTheWrappersOfFuturesAndNoOthers() {
        Breaker breaker = builder.ignore(List.of(Busy.class)).fallback(error -> "fallback").build();
        for (Exception error : wrapped(new Busy(null))) {
            assertSame(error, assertThrows(Exception.class, () -> breaker.execute(throwing(error))));
            assertSame(error instanceof CompletionException ? error.getCause() : error,
                    breaker.tryExecuteAsync(() -> CompletableFuture.failedFuture(error)).join().error());
        }
        assertEquals(List.of(6L, 0L), List.of(breaker.snapshot().ignored(), breaker.snapshot().failures()));
        breaker.tryExecute(throwing(new IllegalStateException(new Busy(null))));
        breaker.tryExecute(throwing(new ExecutionException(new IOException())));
        breaker.tryExecute(throwing(new ExecutionException((Throwable) null)));
        assertEquals(3, breaker.snapshot().failures());
    }

    @Test
    void aTestOfTheWrapperItselfStillMatches() {
        Breaker breaker = builder.ignore(error -> error.getCause() instanceof Busy).build();
        breaker.tryExecute(throwing(new ExecutionException(new Busy(null))));
        assertEquals(1, breaker.snapshot().ignored());
    }

    @Test
    void retryIfAndRetryAfterSeeThroughThemToo() {
        builder.retries(1).retryIf(Busy.class::isInstance);
        for (Exception error : wrapped(new Busy(Duration.ofSeconds(2)))) {
            Duration before = clock.now();
            assertEquals(2, builder.build().tryExecute(throwing(error)).attempts());
            assertTrue(clock.now().minus(before).getSeconds() >= 2);
        }
        assertEquals(1, builder.build().tryExecute(throwing(new ExecutionException(new IOException()))).attempts());
    }

    @Test
    void aWrapperThatWrapsItselfIsAFailure() {
        Breaker breaker = builder.ignore(List.of(Busy.class)).build();
        breaker.tryExecute(throwing(new ExecutionException((Throwable) null) {
            private static final long serialVersionUID = 1;

            @Override
            public Throwable getCause() {
                return this;
            }
        }));
        assertEquals(1, breaker.snapshot().failures());
    }

    @Test
    void aFakeCanMakeEveryException() {
        RejectedException open = new CircuitOpenException("no", Duration.ofSeconds(5), "open");
        RejectedException full = new RejectedException("no", Reason.BULKHEAD, null, "full");
        assertEquals(List.of(Reason.OPEN, Optional.of(Duration.ofSeconds(5)), "open"),
                List.of(open.reason(), open.retryAfter(), open.summary()));
        assertEquals(List.of(Reason.BULKHEAD, Optional.empty()), List.of(full.reason(), full.retryAfter()));
        for (Exception error : List.of(open, full, new BreakerException("no"), new CallTimeoutException("no"),
                new ConfigException("no"))) {
            assertEquals("no", error.getMessage());
        }
        assertEquals(503, new FailedResultException(503).value());
    }

    @Test
    void theUncheckedFormsProtectAsExecuteDoes() {
        Breaker breaker = builder.build();
        List<String> ran = new ArrayList<>();
        assertEquals("a", breaker.executeSupplier(() -> "a"));
        assertEquals(-1, breaker.withCommand("parse").executeSupplier(() -> Integer.parseInt("x"), error -> -1));
        assertThrows(NumberFormatException.class, () -> breaker.executeSupplier(() -> Integer.parseInt("x")));
        breaker.executeRunnable(() -> ran.add("closed"));
        breaker.trip();
        assertThrows(CircuitOpenException.class, () -> breaker.executeRunnable(() -> ran.add("open")));
        assertEquals(List.of("closed"), ran);
        assertEquals(List.of(2L, 2L), List.of(breaker.snapshot().successes(), breaker.snapshot().failures()));
    }

    @Test
    void theUncheckedFormsWrapWhatIsCheckedAndKeepAnInterrupt() {
        Breaker breaker = builder.maxConcurrent(1).maxQueue(1).fallback(error -> Busy.fail()).build();
        assertInstanceOf(Busy.class, assertThrows(CompletionException.class,
                () -> breaker.executeSupplier(() -> Integer.parseInt("x"))).getCause());
        Permit holder = breaker.start();
        Thread.currentThread().interrupt();
        Throwable cause = assertThrows(CompletionException.class, () -> breaker.executeSupplier(() -> 1)).getCause();
        assertTrue(Thread.interrupted());
        assertInstanceOf(InterruptedException.class, cause);
        holder.close();
    }
}
