package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.Monitor;
import libbreaker.Permit;
import libbreaker.Reason;
import libbreaker.Rule;
import libbreaker.State;
import libbreaker.Status;
import libbreaker.Subscription;
import org.junit.jupiter.api.Test;

class EventTest {
    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("pay \"é\"\n😀").clock(clock).consecutiveFailures(1);
    private final List<Event> events = new ArrayList<>();

    private Breaker heard(Breaker breaker) {
        Arrays.stream(Event.Kind.values()).forEach(kind -> breaker.on(kind, events::add));
        return breaker;
    }

    private String kinds() {
        return events.stream().map(event -> event.kind().toString()).collect(Collectors.joining(" "));
    }

    @Test
    void aFailedProbeIsToldInOrder() throws Exception {
        Breaker breaker = builder.build();
        breaker.trip();
        clock.advance(Duration.ofMinutes(1));
        Busy error = new Busy(null);
        heard(breaker).withCommand("charge").execute(() -> {
            clock.advance(Duration.ofMillis(7));
            throw error;
        }, ignored -> null);
        assertEquals("half_opened started failure opened fallback completed", kinds());
        Event failure = events.get(2);
        assertEquals(List.of(breaker.name(), "charge", Duration.ofMillis(7), error),
                List.of(failure.breaker(), failure.command().get(), failure.duration().get(), failure.error().get()));
        assertEquals(List.of(Status.FAILED, Event.Form.THROW),
                List.of(events.get(5).status().get(), events.get(5).form().get()));
    }

    @Test
    void anOpeningNamesItsRuleAndADryRunItsRejections() {
        Breaker breaker = heard(builder.mode(Mode.DRY_RUN).build());
        breaker.tryExecute(Busy::fail);
        Event opened = events.get(2);
        assertEquals(List.of(Rule.CONSECUTIVE_FAILURES, State.CLOSED, 1L, 1L, 0L, 1L),
                List.of(opened.rule().get(), opened.previous().get(),
                opened.windowCalls(), opened.windowFailures(), opened.windowSlow(), opened.consecutiveFailures()));
        events.clear();
        assertTrue(breaker.tryExecute(() -> 1).ok());
        assertEquals(List.of(true, Reason.OPEN), List.of(events.get(0).dryRun(), events.get(0).reason().get()));
    }

    @Test
    void listenersThatThrowReenterOrLeaveChangeNothing() throws Exception {
        Breaker breaker = builder.maxConcurrent(1).build();
        List<Subscription> once = new ArrayList<>();
        breaker.on(Event.Kind.SUCCESS, event -> {
            throw new AssertionError("from a listener");
        });
        once.add(breaker.on(Event.Kind.SUCCESS, event -> {
            once.get(0).close();
            events.add(event);
            breaker.tryExecute(breaker::summary);
        }));
        List<LogRecord> warnings = new ArrayList<>();
        Logger logger = Logger.getLogger("libbreaker");
        logger.setFilter(record -> !warnings.add(record));
        try {
            assertEquals(1, breaker.execute(() -> 1));
        } finally {
            logger.setFilter(null);
        }
        assertEquals("success", kinds());
        assertEquals(List.of(2L, 0L), List.of(breaker.snapshot().successes(), breaker.snapshot().inFlight()));
        assertEquals("from a listener", warnings.get(1).getThrown().getMessage());
    }

    @Test
    void aListenerStaysThoughItsSubscriptionIsDropped() {
        Breaker breaker = heard(builder.build());
        System.gc();
        breaker.trip();
        assertEquals("opened", kinds());
    }

    @Test
    void aMonitorHearsOneOpeningAnOutage() throws Exception {
        List<String> lines = new ArrayList<>();
        Breaker breaker = builder.monitor((Monitor) Proxy.newProxyInstance(getClass().getClassLoader(),
                new Class<?>[] {Monitor.class}, (proxy, method, arguments) -> lines.add(method.getName()))).build();
        breaker.execute(Busy::fail, error -> null);
        clock.advance(Duration.ofMinutes(1));
        breaker.tryExecute(Busy::fail);
        clock.advance(Duration.ofMinutes(1));
        breaker.execute(() -> 1);
        assertEquals(List.of("logFailure", "logOpened", "logError", "logFailure", "logSuccess", "logClosed"), lines);
    }

    @Test
    void aMonitorHearsOfAnErrorOnlyOnceTheFallbacksStageHasAValue() {
        List<Exception> hidden = new ArrayList<>();
        Breaker breaker = builder.monitor(new Monitor() {
            @Override
            public void logError(Exception error) {
                hidden.add(error);
            }
        }).build();
        breaker.executeAsync(Busy::fail, CompletableFuture::failedFuture);
        CompletableFuture<String> spare = new CompletableFuture<>();
        breaker.executeAsync(Busy::fail, error -> spare);
        assertEquals(List.of(), hidden);
        spare.complete("spare");
        assertEquals(1, hidden.size());
    }

    @Test
    void changesOfStateReachEachListenerInOrderWhenThreadsRace() throws Exception {
        Breaker breaker = builder.build();
        List<List<Event.Kind>> heard = List.of(new ArrayList<>(), new ArrayList<>());
        for (List<Event.Kind> kinds : heard) {
            for (Event.Kind kind : List.of(Event.Kind.OPENED, Event.Kind.CLOSED)) {
                breaker.on(kind, event -> {
                    Thread.yield();
                    kinds.add(kind);
                });
            }
        }
        Threads.inParallel(4, () -> {
            for (int i = 0; i < 2000; i++) {
                breaker.tryExecute(Busy::fail);
                breaker.reset();
            }
            return null;
        });
        assertEquals(heard.get(0), heard.get(1));
        assertTrue(heard.get(0).size() >= 2 && heard.get(0).size() % 2 == 0);
        for (int i = 0; i < heard.get(0).size(); i++) {
            assertEquals(i % 2 == 0 ? Event.Kind.OPENED : Event.Kind.CLOSED, heard.get(0).get(i));
        }
    }

    @Test
    void addingAndRemovingListenersCopiesNoList() {
        Breaker breaker = builder.build();
        var memory = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        long before = memory.getThreadAllocatedBytes(Thread.currentThread().getId());
        List<Subscription> subscriptions = new ArrayList<>();
        for (int i = 0; i < 20_000; i++) {
            subscriptions.add(breaker.on(Event.Kind.OPENED, events::add));
        }
        Collections.shuffle(subscriptions, new Random(1));
        subscriptions.stream().skip(3).forEach(Subscription::close);
        long each = (memory.getThreadAllocatedBytes(Thread.currentThread().getId()) - before) / subscriptions.size();
        assertTrue(each < 2000, each + " bytes for each listener");
        breaker.trip();
        assertEquals("opened opened opened", kinds());
    }

    @Test
    void aListenerRunsWithNoNativeFrameBelowIt() throws Exception {
        Breaker breaker = builder.maxConcurrent(1).build();
        List<String> stacks = new ArrayList<>();
        for (Event.Kind kind : Event.Kind.values()) {
            breaker.on(kind, event -> stacks.add(Arrays.toString(new Throwable().getStackTrace())));
        }
        breaker.execute(Busy::fail, error -> null);
        assertEquals(5, stacks.size());
        stacks.forEach(stack -> assertTrue(!stack.contains("Upcalls"), stack));
    }

    @Test
    void aLongCommandAndALongListOfEventsArriveWhole() {
        Breaker breaker = builder.build();
        String command = "é".repeat(100);
        breaker.on(Event.Kind.OPENED, event -> {
            events.add(event);
            for (int i = 0; i < 50 && events.size() == 1; i++) {
                breaker.reset();
                breaker.withCommand(command).tryExecute(Busy::fail);
            }
        });
        breaker.trip();
        assertEquals(51, events.size());
        events.stream().skip(1).forEach(event -> assertEquals(Optional.of(command), event.command()));
    }

    @Test
    void aPermitIsSettledOnceAndCarriesItsError() {
        Breaker breaker = heard(builder.build());
        Busy error = new Busy(Duration.ofMinutes(2));
        try (Permit permit = breaker.start()) {
            permit.failure(error);
            permit.success();
        }
        breaker.recordFallback(error);
        assertEquals("started failure opened fallback", kinds());
        assertEquals(List.of(error, error), List.of(events.get(1).error().get(), events.get(3).error().get()));
        assertEquals(Optional.of(Duration.ofMinutes(2)), breaker.snapshot().retryAfter());
    }

    @Test
    void aRetryTellsItsNumberDelayAndCause() {
        heard(builder.mode(Mode.FORCE_CLOSED).retries(1).retryJitter(0).build()).tryExecute(Busy::fail);
        assertEquals("started failure retry started failure completed", kinds());
        assertEquals(List.of(2, Duration.ofMillis(100), events.get(1).error(), 2),
                List.of(events.get(2).attempt(), events.get(2).delay().get(), events.get(2).error(),
                        events.get(5).attempts()));
    }
}
