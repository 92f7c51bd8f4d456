package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CircuitOpenException;
import libbreaker.ConfigException;
import libbreaker.CustomState;
import libbreaker.Event;
import libbreaker.LogGuard;
import libbreaker.ManualClock;
import libbreaker.MemoryStorage;
import libbreaker.State;
import libbreaker.Storage;
import org.junit.jupiter.api.Test;

class ExtensionTest {
    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("payments").clock(clock);

    /** Has no lock of its own. */
    static class Switch implements CustomState {
        final List<String> told = new ArrayList<>();
        boolean open;
        int probes;
        int tokens;

        @Override
        public boolean isClosed() {
            return !open;
        }

        @Override
        public boolean isOpened() {
            return open;
        }

        @Override
        public boolean canPerformHealthCheck() {
            return probes > 0;
        }

        @Override
        public String getSummary() {
            return "switched off";
        }

        @Override
        public void reset() {
            open = false;
        }

        @Override
        public Object trackRequestStart() {
            probes--;
            return ++tokens;
        }

        @Override
        public void trackRequestSuccess(Object token) {
            told.add("success " + token);
        }

        @Override
        public void trackRequestFailure(Object token, Exception error) {
            told.add("failure " + token + " " + error.getClass().getSimpleName());
        }

        @Override
        public void trackRequestFallback(Exception error) {
            told.add("fallback " + error.getClass().getSimpleName());
        }
    }

    @Test
    void aCustomStateDecidesWhileRetriesAndTimeoutsWork() throws Exception {
        Switch state = new Switch();
        Breaker breaker = builder.state(state).retries(1).timeout(Duration.ofSeconds(1)).consecutiveFailures(1).build();
        breaker.execute(Busy::fail, error -> null);
        breaker.start().ignore();
        breaker.tryExecuteAsync(CompletableFuture::new);
        clock.advance(Duration.ofSeconds(1));
        state.open = true;
        clock.advance(Duration.ofSeconds(1));
        assertEquals(List.of("failure 1 Busy", "failure 2 Busy", "fallback Busy", "success 3",
                "failure 4 CallTimeoutException"),
                state.told);
        assertEquals(State.OPEN, breaker.state());
        assertEquals("switched off",
                assertThrows(CircuitOpenException.class, () -> breaker.execute(() -> 1)).summary());
        breaker.reset();
        assertEquals(1, breaker.execute(() -> 1));
    }

    @Test
    void theCheckAndTheStartAreOneStep() throws Exception {
        Switch state = new Switch();
        state.open = true;
        state.probes = 500;
        Breaker breaker = builder.state(state).build();
        Threads.inParallel(4, () -> IntStream.range(0, 250).filter(i -> breaker.tryExecute(() -> i).ok()).count());
        assertEquals(List.of(500L, 500), List.of(breaker.snapshot().successes(), state.told.size()));
    }

    @Test
    void aCustomStateThatThrowsChangesNoResultAndLeaksNoSlot() throws Exception {
        Breaker breaker = builder.maxConcurrent(1)
                .state((CustomState) Proxy.newProxyInstance(getClass().getClassLoader(),
                new Class<?>[] {CustomState.class}, (proxy, method, arguments) -> {
                    throw new ArithmeticException();
                })).build();
        Logger logger = Logger.getLogger("libbreaker");
        logger.setFilter(record -> false);
        try {
            assertEquals("fallback", breaker.execute(Busy::fail, error -> "fallback"));
            assertEquals(1, breaker.execute(() -> 1));
            assertEquals(0, breaker.snapshot().inFlight());
        } finally {
            logger.setFilter(null);
        }
    }

    @Test
    void breakersShareFailuresThroughAStorage() {
        MemoryStorage storage = new MemoryStorage();
        builder.preset("breaker_box").storage(storage);
        builder.build().tryExecute(Busy::fail);
        Breaker second = builder.build();
        second.tryExecute(Busy::fail);
        assertEquals(List.of(State.OPEN, State.OPEN), List.of(second.state(), builder.build().state()));
        storage.clear();
        clock.advance(Duration.ofSeconds(1));
        second.tryExecute(() -> 1);
        assertEquals(State.CLOSED, second.state());
    }

    private BreakerBuilder counting(int failures) {
        return Breaker.builder("payments").clock(clock).failureCount(failures);
    }

    @Test
    void aBreakerWithAShortWindowErasesNothingThatAnotherNeeds() {
        MemoryStorage storage = new MemoryStorage();
        Breaker brief = counting(3).storage(storage).window(Duration.ofSeconds(1)).build();
        for (int failures = 0; failures < 3; failures++) {
            clock.advance(Duration.ofMinutes(1));
            brief.tryExecute(Busy::fail);
        }
        Breaker patient = counting(3).storage(storage).window(Duration.ofHours(1)).build();
        assertEquals(List.of(State.CLOSED, State.OPEN), List.of(brief.state(), patient.state()));
    }

    @Test
    void aMemoryStorageKeepsAsManyAsTheLargestFailureCount() {
        MemoryStorage storage = new MemoryStorage();
        IntStream.rangeClosed(0, 100_000).forEach(storage::fail);
        long[] kept = storage.allSince(0);
        assertEquals(List.of(100_000L, 1L), List.of((long) kept.length, kept[0]));
        counting(kept.length).storage(new MemoryStorage()).build();
        assertThrows(ConfigException.class, () -> counting(kept.length + 1).storage(new MemoryStorage()).build());
    }

    @Test
    void aStoragesErrorIsAnEventAndNeverTheCallers() {
        ArithmeticException broken = new ArithmeticException("disk full");
        Breaker breaker = builder.failureCount(1).storage((Storage) Proxy.newProxyInstance(getClass().getClassLoader(),
                new Class<?>[] {Storage.class}, (proxy, method, arguments) -> {
                    throw broken;
                })).build();
        List<Event> events = new ArrayList<>();
        breaker.on(Event.Kind.STORE_ERROR, events::add);
        assertThrows(Busy.class, () -> breaker.execute(Busy::fail));
        assertTrue(events.get(0).message().get().contains("disk full"));
        assertEquals(broken, events.get(0).error().get());
        assertEquals(State.OPEN, breaker.state());
    }

    @Test
    void theLogGuardLogsItsCountInEveryCycle() {
        LogGuard guard = LogGuard.builder().maxCount(2).quietFor(Duration.ofMinutes(1)).maxTimestamps(2)
                .errorTypes(Busy.class.getName()).clock(clock).build();
        for (int cycle = 0; cycle < 3; cycle++) {
            assertEquals(OptionalLong.of(cycle == 0 ? 0 : 8), guard.check(new Busy(null)));
            assertEquals(1, IntStream.range(0, 9).filter(i -> guard.shouldLog(new Busy(null))).count());
            assertTrue(guard.snapshot().get(Busy.class.getName()).quiet());
            clock.advance(Duration.ofMinutes(1));
        }
        LogGuard.Entry entry = guard.snapshot().get(Busy.class.getName());
        assertEquals(List.of(30L, 24L, 2), List.of(entry.count(), entry.suppressed(), entry.triggered().size()));
        assertEquals(Duration.ofMinutes(1), Duration.between(entry.triggered().get(0), entry.triggered().get(1)));
        assertTrue(IntStream.range(0, 9).allMatch(i -> guard.shouldLog("another")));
        assertThrows(ConfigException.class, () -> LogGuard.builder().maxCount(0).build());
    }
}
