package libbreaker.test;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.BreakerException;
import libbreaker.Mode;

/** A program that uses up its threads, which needs large stacks and a limit on its address space, and makes calls. */
public final class NoThreads {
    private NoThreads() {}

    public static void main(String[] arguments) throws Exception {
        Breaker breaker = Breaker.builder("api").timeout(Duration.ofMillis(10)).mode(Mode.FORCE_CLOSED).retries(1)
                .retryDelay(Duration.ofMillis(1)).maxConcurrent(50).maxQueue(1000).fallback(error -> "cached").build();

        CountDownLatch release = useUpThreads();
        if (!"answer".equals(breaker.execute(() -> "answer"))) {
            throw new AssertionError("a synchronous call needed the timer");
        }
        Throwable refusal = breaker.executeAsync(CompletableFuture::new).handle((value, error) -> error).get();
        if (!(refusal instanceof BreakerException && refusal.getMessage().contains("timer"))) {
            throw new AssertionError("with no timer: " + refusal);
        }

        release.countDown();
        CompletableFuture<Integer> ready = CompletableFuture.completedFuture(1);
        Threads.until(() -> !breaker.executeAsync(() -> ready).isCompletedExceptionally());
        useUpThreads();
        var calls = Stream.generate(() -> breaker.executeAsync(CompletableFuture<String>::new))
                .limit(300).collect(Collectors.toList());
        if (!calls.stream().map(CompletableFuture::join).allMatch("cached"::equals)
                || breaker.snapshot().inFlight() > 0) {
            throw new AssertionError("with only the timer: " + breaker.snapshot());
        }
    }

    private static CountDownLatch useUpThreads() {
        CountDownLatch release = new CountDownLatch(1);
        try {
            for (int threads = 0; threads < 100; threads++) {
                Threads.spawn(() -> {
                    release.await();
                    return null;
                });
            }
        } catch (OutOfMemoryError full) {
            return release;
        }
        throw new AssertionError("threads can still start");
    }
}
