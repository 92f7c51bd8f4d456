package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CallTimeoutException;
import libbreaker.CircuitOpenException;
import libbreaker.ConfigException;
import libbreaker.FailedResultException;
import libbreaker.ManualClock;
import libbreaker.MemoryStorage;
import libbreaker.Mode;
import libbreaker.Permit;
import libbreaker.State;
import libbreaker.Status;
import org.junit.jupiter.api.Test;

class ExecuteTest {
    private final ManualClock clock = new ManualClock();
    private final BreakerBuilder builder = Breaker.builder("payments").clock(clock);

    @Test
    void theTargetsOwnErrorReachesTheCaller() {
        Busy error = new Busy(null);
        assertSame(error, assertThrows(Busy.class, () -> builder.build().execute(() -> {
            throw error;
        })));
    }

    @Test
    void aCallsFallbackReplacesTheDefaultAndMayBeNull() throws Exception {
        Breaker breaker = builder.fallback(error -> "default").build();
        assertEquals("default", breaker.execute(Busy::fail));
        assertNull(breaker.execute(Busy::fail, error -> null));
        assertThrows(ArithmeticException.class, () -> breaker.execute(Busy::fail, error -> {
            throw new ArithmeticException();
        }));
        assertEquals(Status.FAILED, breaker.tryExecute(Busy::fail).status());
        assertEquals(List.of(4L, 3L), List.of(breaker.snapshot().failures(), breaker.snapshot().fallbacks()));
    }

    @Test
    void aRejectionSaysWhyAndForHowLong() {
        Breaker breaker = builder.build();
        breaker.trip(Duration.ofSeconds(30));
        clock.advance(Duration.ofNanos(1));
        CircuitOpenException error = assertThrows(CircuitOpenException.class, () -> breaker.execute(() -> 1));
        assertEquals(Optional.of(Duration.ofSeconds(30).minusNanos(1)), error.retryAfter());
        assertEquals(breaker.summary(), error.summary());
        assertTrue(error.getMessage().contains("payments"), error.getMessage());
    }

    @Test
    void aBadValueReachesTheCallerOrItsFallback() throws Exception {
        Breaker breaker = builder.failIf("503"::equals).build();
        assertEquals("503", breaker.execute(() -> "503"));
        assertEquals("after 503",
                breaker.execute(() -> "503", error -> "after " + ((FailedResultException) error).value()));
        assertEquals("503", breaker.tryExecute(() -> "503").value());
        assertEquals(3, breaker.snapshot().failures());
    }

    @Test
    void retryIfNarrowsRetries() {
        Breaker breaker = builder.retries(2).retryIf(Busy.class::isInstance).build();
        assertEquals(3, breaker.tryExecute(Busy::fail).attempts());
        assertEquals(1, breaker.tryExecute(() -> Integer.parseInt("x")).attempts());
    }

    @Test
    void aProbeThatEndsOddlyIsNeutralAndTheCircuitRecovers() throws Exception {
        Breaker breaker = builder.maxConcurrent(1).fallback(error -> "fallback").ignore(error -> {
            throw new ArithmeticException();
        }).build();
        breaker.trip();
        clock.advance(Duration.ofMinutes(1));
        assertThrows(ArithmeticException.class, () -> breaker.execute(Busy::fail));
        assertThrows(StackOverflowError.class, () -> breaker.execute(() -> {
            throw new StackOverflowError();
        }));
        assertTrue(assertThrows(IllegalArgumentException.class, () -> breaker.execute(CompletableFuture::new))
                .getMessage().contains("executeAsync"));
        assertEquals(3, breaker.snapshot().ignored());
        assertEquals("ok", breaker.execute(() -> "ok"));
        assertEquals(State.CLOSED, breaker.state());
    }

    @Test
    void aLateTargetIsATimeoutButKeepsItsValue() throws Exception {
        Breaker breaker = builder.timeout(Duration.ofSeconds(2)).retries(1).build();
        assertEquals("late", breaker.execute(() -> {
            clock.advance(Duration.ofMillis(500));
            assertEquals(Optional.of(Duration.ofMillis(1500)), Breaker.remaining());
            clock.advance(Duration.ofSeconds(2));
            assertEquals(Optional.of(Duration.ZERO), Breaker.remaining());
            return "late";
        }, error -> "fallback"));
        assertEquals(List.of(1L, 0L), List.of(breaker.snapshot().timeouts(), breaker.snapshot().retries()));
        assertEquals(Optional.empty(), Breaker.remaining());
    }

    @Test
    void anExpiredTimeoutRunsNothing() {
        Breaker breaker = builder.build();
        for (Duration timeout : List.of(Duration.ZERO, Duration.ofMillis(-1))) {
            assertThrows(CallTimeoutException.class, () -> breaker.withTimeout(timeout).execute(Busy::fail));
        }
        assertEquals(0, breaker.snapshot().failures());
    }

    @Test
    void anInterruptIsNeutralUnlessTheDependencyHung() {
        Breaker breaker = builder.retries(3).fallback(error -> "fallback").build();
        InterruptedException interrupt = new InterruptedException();
        assertSame(interrupt, assertThrows(InterruptedException.class, () -> breaker.execute(() -> {
            throw interrupt;
        })));
        assertEquals(1, breaker.snapshot().ignored());
        assertEquals(Status.CANCELLED, breaker.tryExecute(() -> {
            clock.advance(Duration.ofSeconds(1));
            throw interrupt;
        }).status());
        assertTrue(Thread.interrupted());
        assertEquals(List.of(1L, 0L), List.of(breaker.snapshot().timeouts(), breaker.snapshot().retries()));
    }

    @Test
    void anInterruptedWaiterStarvesNobody() throws Exception {
        Breaker breaker = Breaker.builder("queue").maxConcurrent(1).maxQueue(2).build();
        Permit holder = breaker.start();
        FutureTask<String> first = Threads.spawn(() -> breaker.execute(() -> "first"));
        Threads.until(() -> breaker.snapshot().queued() == 1);
        FutureTask<String> second = Threads.spawn(() -> breaker.execute(() -> "second"));
        Threads.until(() -> breaker.snapshot().queued() == 2);
        first.cancel(true);
        Threads.until(() -> breaker.snapshot().queued() == 1);
        holder.success();
        assertEquals("second", second.get());
    }

    @Test
    void threadsOverlapAndCountsAreExact() throws Exception {
        Breaker breaker = builder.build();
        CountDownLatch together = new CountDownLatch(10);
        Threads.inParallel(10, () -> breaker.execute(() -> {
            together.countDown();
            together.await();
            return null;
        }));
        assertEquals(10, breaker.snapshot().successes());
    }

    @Test
    void methodsAreFoundByNameOrWrappedByInterface() throws Exception {
        Breaker breaker = builder.build();
        assertEquals("b", breaker.executeMethod(List.of("a", "b"), "get", 1));
        assertThrows(NoSuchMethodException.class, () -> breaker.executeMethod("text", "fly"));
        assertThrows(StringIndexOutOfBoundsException.class, () -> breaker.executeMethod("text", "charAt", 9));
        Shop shop = breaker.wrap(Shop.class, Busy::fail);
        assertThrows(Busy.class, shop::price);
        assertTrue(shop.stock().isCompletedExceptionally());
        assertEquals(shop, shop);
        assertEquals(7, breaker.wrap(() -> 7).call());
        assertEquals(List.of(2L, 3L), List.of(breaker.snapshot().successes(), breaker.snapshot().failures()));
    }

    interface Shop {
        int price() throws IOException;

        default CompletableFuture<Integer> stock() {
            return CompletableFuture.failedFuture(new Busy(null));
        }
    }

    @Test
    void optionsComeBackInJavasCasingAndTypes() {
        Map<String, Object> options = builder.number("openFor", 1500).failureRate(0.29).mode(Mode.DRY_RUN).retries(2)
                .window(Duration.ofDays(365)).timeout(null).build().snapshot().options();
        assertEquals(List.of(Duration.ofMillis(1500), 0.29, Mode.DRY_RUN, 2L, false, Duration.ofDays(365)),
                Stream.of("openFor", "failureRate", "mode", "retries", "openAtCapacity", "window").map(options::get)
                        .collect(Collectors.toList()));
        assertTrue(options.containsKey("timeout"));
        assertNull(options.get("timeout"));
    }

    @Test
    void badInputNamesItsCause() {
        Map.<String, BreakerBuilder>of(
                "30ms", Breaker.builder("a").option("openFor", 30),
                "NaN", Breaker.builder("a").failureRate(Double.NaN),
                "365", Breaker.builder("a").openFor(Duration.ofSeconds(Long.MAX_VALUE)),
                "java.lang.Object", Breaker.builder("a").option("retries", new Object()),
                "256", Breaker.builder("é".repeat(129)),
                "NUL", Breaker.builder("a\0b"),
                "surrogate", Breaker.builder("a\uD800"),
                "storage", Breaker.builder("a").failureCount(1).storage(new MemoryStorage())
                        .state(new ExtensionTest.Switch()))
                .forEach((cause, bad) -> {
                    String message = assertThrows(ConfigException.class, bad::build, cause).getMessage();
                    assertTrue(message.contains(cause), message);
                });
        Breaker breaker = builder.build();
        assertThrows(ConfigException.class, () -> breaker.trip(Duration.ofMillis(-1)));
        assertThrows(ConfigException.class, () -> breaker.configure(options -> options.clock(clock)));
        assertThrows(NullPointerException.class, () -> breaker.execute(null));
        assertEquals(0, breaker.snapshot().failures());
        breaker.configure(options -> options.fallback(CompletableFuture::completedFuture));
        assertThrows(IllegalArgumentException.class, () -> breaker.execute(Busy::fail));
    }
}
