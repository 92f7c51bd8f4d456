package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.ManualClock;
import libbreaker.State;
import libbreaker.Status;

/** A program that has itself stopped and continued while its calls run. */
public final class Freezes {
    private static final Duration TIMEOUT = Duration.ofMillis(500);

    private Freezes() {}

    public static void main(String[] arguments) throws Exception {
        callsInFlightAreSpared();
        aHangUnderSteadyLagOpensTheCircuit();
        aManualClockKnowsNoPauses();
    }

    private static BreakerBuilder builder() {
        return Breaker.builder("api").timeout(TIMEOUT).consecutiveFailures(1).openFor(Duration.ofHours(1));
    }

    private static String freeze() throws Exception {
        String script = "kill -STOP $0; sleep 1; kill -CONT $0";
        String self = Long.toString(ProcessHandle.current().pid());
        assertEquals(0, new ProcessBuilder("sh", "-c", script, self).start().waitFor());
        return "thawed";
    }

    private static void callsInFlightAreSpared() throws Exception {
        // So that starting a process is quick when it matters.
        new ProcessBuilder("true").start().waitFor();
        Breaker breaker = builder().build();
        CountDownLatch running = new CountDownLatch(1);
        CountDownLatch thawed = new CountDownLatch(1);
        var failing = Threads.spawn(() -> breaker.execute(() -> {
            running.countDown();
            thawed.await();
            return Busy.fail();
        }, error -> "fallback"));
        running.await();
        var calls = Stream.generate(() -> breaker.tryExecuteAsync(CompletableFuture::new))
                .limit(25).collect(Collectors.toList());
        assertEquals("thawed", breaker.execute(Freezes::freeze));
        thawed.countDown();

        assertEquals("fallback", failing.get());
        assertTrue(calls.stream().allMatch(call -> call.join().status() == Status.TIMED_OUT));
        assertEquals(List.of(27L, 0L), List.of(breaker.snapshot().ignored(), breaker.snapshot().failures()));
        assertEquals(State.CLOSED, breaker.state());
    }

    private static void aHangUnderSteadyLagOpensTheCircuit() throws Exception {
        Breaker breaker = builder().build();
        for (State expected : List.of(State.CLOSED, State.CLOSED, State.OPEN)) {
            var call = breaker.tryExecuteAsync(CompletableFuture::new);
            freeze();
            call.join();
            assertEquals(expected, breaker.state());
        }
    }

    private static void aManualClockKnowsNoPauses() throws Exception {
        ManualClock clock = new ManualClock();
        Breaker breaker = builder().clock(clock).build();
        builder().build().executeAsync(CompletableFuture::new);
        breaker.executeAsync(CompletableFuture::new);
        freeze();
        clock.advance(TIMEOUT);
        assertEquals(State.OPEN, breaker.state());
    }
}
