package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CircuitOpenException;
import libbreaker.Event;
import libbreaker.InjectedException;
import libbreaker.ManualClock;
import libbreaker.Status;
import org.junit.jupiter.api.Test;

class InjectionTest {
    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("stock").clock(clock);

    @Test
    void theErrorNamesItsBreakerAndIsWhatListenersAndLaterRejectionsGet() {
        Breaker breaker = builder.injectFailureRate(1).consecutiveFailures(1).build();
        List<Event> heard = new ArrayList<>();
        breaker.on(Event.Kind.INJECTED, heard::add);
        breaker.on(Event.Kind.FAILURE, heard::add);
        InjectedException error = assertThrows(InjectedException.class, () -> breaker.execute(() -> 1));
        assertEquals("breaker \"stock\" injected this failure, as inject_failure_rate asks", error.getMessage());
        assertTrue(heard.get(0).fails() && heard.get(0).delay().get().isZero() && heard.get(1).injected());
        assertSame(error, heard.get(1).error().get());
        assertSame(error, assertThrows(CircuitOpenException.class, () -> breaker.execute(() -> 1)).getCause());
    }

    @Test
    void ignoreAndRetryIfSeeIt() {
        builder.injectFailureRate(1).retries(3).retryDelay(Duration.ZERO);
        Breaker once = builder.retryIf(error -> !(error instanceof InjectedException)).build();
        assertEquals(1, once.tryExecute(() -> 1).attempts());
        assertEquals(1, once.tryExecuteAsync(CompletableFuture::new).join().attempts());
        Breaker ignoring = builder.ignore(List.of(InjectedException.class)).build();
        assertInstanceOf(InjectedException.class, ignoring.tryExecuteAsync(CompletableFuture::new).join().error());
        assertEquals(List.of(1L, 0L), List.of(ignoring.snapshot().ignored(), ignoring.snapshot().failures()));
    }

    @Test
    void aDelayUsesTheAttemptsTimeAndMarksItsFailure() throws Exception {
        Breaker breaker = builder.injectDelay(Duration.ofMillis(200)).timeout(Duration.ofMillis(500)).build();
        List<Event> heard = new ArrayList<>();
        breaker.on(Event.Kind.INJECTED, heard::add);
        breaker.on(Event.Kind.FAILURE, heard::add);
        assertEquals(Optional.of(Duration.ofMillis(300)), breaker.execute(Breaker::remaining));
        assertEquals(Optional.of(Duration.ofMillis(200)), heard.get(0).delay());
        assertFalse(heard.get(0).fails());
        assertInstanceOf(Busy.class, breaker.tryExecute(Busy::fail).error());
        breaker.configure(options -> options.option("inject_delay", "off"));
        breaker.tryExecute(Busy::fail);
        assertEquals(List.of(true, false), List.of(heard.get(2).injected(), heard.get(3).injected()));
    }

    @Test
    void anInterruptEndsADelayOnTheRealClock() {
        Breaker breaker = Breaker.builder("stock").injectDelay(Duration.ofHours(1)).build();
        Thread.currentThread().interrupt();
        assertEquals(Status.CANCELLED, breaker.tryExecute(() -> 1).status());
        assertTrue(Thread.interrupted());
        assertEquals(0, breaker.snapshot().inFlight());
    }
}
