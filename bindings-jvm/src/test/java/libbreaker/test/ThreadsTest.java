package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.logging.Logger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.Monitor;
import libbreaker.Permit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Where asynchronous calls go on, and with which context. */
class ThreadsTest {
    private static final ThreadLocal<String> USER = new ThreadLocal<>();

    private final ManualClock clock = new ManualClock();
    private final Queue<Runnable> queued = new ArrayDeque<>();
    private final BreakerBuilder builder = Breaker.builder("payments").clock(clock);

    private static Runnable withUser(Runnable task) {
        String captured = USER.get();
        return () -> {
            String before = USER.get();
            USER.set(captured);
            try {
                task.run();
            } finally {
                USER.set(before);
            }
        };
    }

    private void runQueued() {
        while (!queued.isEmpty()) {
            queued.remove().run();
        }
    }

    @Test
    void aBurstOfTimeoutsIsCountedOnFewThreadsWhileEveryFallbackBlocks() throws Exception {
        CountDownLatch counted = new CountDownLatch(1);
        Breaker breaker = Breaker.builder("burst").timeout(Duration.ofMillis(20)).mode(Mode.FORCE_CLOSED)
                .fallback(error -> {
                    counted.await();
                    return "cached";
                }).build();
        var calls = Stream.generate(() -> breaker.executeAsync(CompletableFuture<String>::new))
                .limit(3000).collect(Collectors.toList());
        try {
            // On a busy machine, a real pause makes some of them count as ignored.
            Threads.until(() -> breaker.snapshot().timeouts() + breaker.snapshot().ignored() == 3000);
            Set<Thread> all = Thread.getAllStackTraces().keySet();
            assertTrue(all.stream().filter(thread -> thread.getName().startsWith("libbreaker")).count() <= 217);
        } finally {
            counted.countDown();
        }
        calls.forEach(call -> assertEquals("cached", call.join()));
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void everyCallEndsWhenNoThreadCanStart() throws Exception {
        ChildJvm.run(List.of("sh", "-c", "ulimit -v 8000000 && MALLOC_ARENA_MAX=1 exec \"$@\"", "sh"),
                List.of("-Xmx64m", "-Xss256m", "-XX:+UseSerialGC", "-Xlog:disable"), NoThreads.class);
    }

    @Test
    void theExecutorRunsRetriesQueuedAttemptsAndFallbacks() {
        Breaker breaker = builder.executor(queued::add).retries(1).maxConcurrent(1).maxQueue(1).build();
        Permit holder = breaker.start();
        List<CompletableFuture<String>> stages = new ArrayList<>();
        CompletableFuture<String> answer = breaker.executeAsync(() -> {
            stages.add(new CompletableFuture<>());
            return stages.get(stages.size() - 1);
        }, error -> CompletableFuture.completedFuture("fallback"));
        holder.success();
        for (int attempt = 0; attempt < 2; attempt++) {
            assertEquals(attempt, stages.size());
            runQueued();
            stages.get(attempt).completeExceptionally(new Busy(null));
            clock.advance(Duration.ofSeconds(1));
        }
        assertFalse(answer.isDone());
        runQueued();
        assertEquals("fallback", answer.getNow(null));
    }

    @Test
    void aTimeoutIsCountedAndASuccessAnsweredThoughTheExecutorIsBusy() {
        Breaker breaker = builder.executor(queued::add).timeout(Duration.ofSeconds(1)).fallback(error -> "late")
                .build();
        CompletableFuture<String> stage = new CompletableFuture<>();
        CompletableFuture<String> healthy = breaker.executeAsync(() -> stage);
        CompletableFuture<String> hung = breaker.executeAsync(CompletableFuture::new);
        stage.complete("ok");
        clock.advance(Duration.ofSeconds(1));
        assertEquals(List.of("ok", 1L, false), List.of(healthy.join(), breaker.snapshot().timeouts(), hung.isDone()));
        runQueued();
        assertEquals("late", hung.getNow(null));
    }

    @Test
    void aCallCancelledInTheExecutorsQueueRunsNothingAndKeepsNoSlot() {
        Breaker breaker = builder.executor(queued::add).maxConcurrent(1).maxQueue(1).build();
        Permit holder = breaker.start();
        AtomicInteger ran = new AtomicInteger();
        var call = breaker.executeAsync(() -> CompletableFuture.completedFuture(ran.incrementAndGet()));
        holder.success();
        call.cancel(true);
        runQueued();
        breaker.start().success();
        assertEquals(0, ran.get());
    }

    @Test
    void whatAnExecutorRefusesRunsOnceAllTheSame() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        Queue<Runnable> kept = new ConcurrentLinkedQueue<>();
        Breaker breaker = Breaker.builder("refused").timeout(Duration.ofMillis(1)).retries(1).retryDelay(Duration.ZERO)
                .fallback(error -> "fallback").executor(task -> {
                    kept.add(task);
                    throw new RejectedExecutionException();
                }).build();
        assertEquals("fallback", breaker.executeAsync(() -> {
            attempts.incrementAndGet();
            return new CompletableFuture<>();
        }).get());
        kept.forEach(Runnable::run);
        assertEquals(List.of(2, 1L), List.of(attempts.get(), breaker.snapshot().fallbacks()));
    }

    @Test
    void theCallersContextReachesRetriesListenersFallbacksAndTheMonitor() throws Exception {
        ExecutorService pool = Executors.newSingleThreadExecutor();
        for (ExecutorService executor : new ExecutorService[] {null, pool}) {
            List<String> seen = new CopyOnWriteArrayList<>();
            Breaker breaker = Breaker.builder("context").timeout(Duration.ofMinutes(1)).retries(1)
                    .retryDelay(Duration.ofMillis(1)).executor(executor).context(ThreadsTest::withUser)
                    .monitor(new Monitor() {
                        @Override
                        public void logError(Exception error) {
                            seen.add("monitor " + USER.get());
                        }
                    }).build();
            breaker.on(Event.Kind.FAILURE, event -> seen.add("failure " + USER.get()));
            CompletableFuture<String> first = new CompletableFuture<>();
            CompletableFuture<String> spare = new CompletableFuture<>();
            USER.set("ada");
            CompletableFuture<String> answer = breaker.executeAsync(() -> {
                seen.add("attempt " + USER.get());
                return first;
            }, error -> {
                seen.add("fallback " + USER.get());
                return spare;
            });
            USER.set("bob");
            first.completeExceptionally(new Busy(null));
            Threads.until(() -> spare.getNumberOfDependents() > 0);
            spare.complete("spare");
            assertEquals("spare", answer.get());
            assertEquals(List.of("attempt ada", "failure ada", "attempt ada", "failure ada", "fallback ada",
                    "monitor ada"), seen);
            assertEquals("bob", USER.get());
        }
        assertNull(pool.submit(USER::get).get());
        pool.shutdown();
    }

    @Test
    void theContextReachesTheFallbackOfATimeout() throws Exception {
        Breaker breaker = Breaker.builder("context").timeout(Duration.ofMillis(1)).context(ThreadsTest::withUser)
                .fallback(error -> USER.get()).build();
        USER.set("ada");
        assertEquals("ada", breaker.executeAsync(CompletableFuture::new).get());
    }

    @Test
    void aWrapperThatMisbehavesLosesNoCall() {
        List<UnaryOperator<Runnable>> wrappers = List.of(task -> null, task -> () -> {}, task -> () -> {
            task.run();
            task.run();
            throw new ArithmeticException();
        });
        Logger logger = Logger.getLogger("libbreaker");
        logger.setFilter(record -> false);
        try {
            for (UnaryOperator<Runnable> wrapper : wrappers) {
                CompletableFuture<String> stage = new CompletableFuture<>();
                CompletableFuture<String> answer = builder.context(wrapper).build().executeAsync(() -> stage);
                stage.complete("ok");
                assertEquals("ok", answer.getNow(null));
            }
        } finally {
            logger.setFilter(null);
        }
        Breaker refusing = builder.context(task -> {
            throw new ArithmeticException();
        }).build();
        assertInstanceOf(ArithmeticException.class,
                assertThrows(ExecutionException.class, refusing.executeAsync(Busy::fail)::get).getCause());
        assertEquals(0, refusing.snapshot().inFlight() + refusing.snapshot().failures());
    }
}
