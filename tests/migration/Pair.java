import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import java.io.IOException;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.NoSuchElementException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.ManualClock;

/** A circuit of resilience4j and the one that the manual makes of it, on one manual clock. */
final class Pair extends Clock {
    static final String BAD_VALUE = "bad";
    static final Consumer<BreakerBuilder> AS_WRITTEN = builder -> {};

    final CircuitBreakerConfig config;
    final CircuitBreaker theirs;
    final Breaker ours;
    private final ManualClock clock = new ManualClock();
    private long now;

    /** {@code change} adds to the manual's mapping, or spoils it. */
    Pair(CircuitBreakerConfig.Builder settings, Consumer<BreakerBuilder> change) {
        config = settings.clock(this).currentTimestampFunction(Clock::millis, TimeUnit.MILLISECONDS).build();
        theirs = CircuitBreaker.of("theirs", config);
        ours = FromResilience4j.builder("ours", config).clock(clock).build();
        ours.configure(change);
    }

    /** Gives the future that ends the call, or null if it was rejected. */
    CompletableFuture<String> startTheirs() {
        CompletableFuture<String> target = new CompletableFuture<>();
        return theirs.executeCompletionStage(() -> target).toCompletableFuture().isDone() ? null : target;
    }

    CompletableFuture<String> startOurs() {
        CompletableFuture<String> target = new CompletableFuture<>();
        return ours.tryExecuteAsync(() -> target).isDone() ? null : target;
    }

    static void end(CompletableFuture<String> target, Traffic.Outcome outcome) {
        if (target == null) {
            return;
        }
        switch (outcome) {
            case SUCCESS -> target.complete("good");
            case BAD_VALUE -> target.complete(BAD_VALUE);
            case FAILURE -> target.completeExceptionally(new IOException());
            case IGNORED -> target.completeExceptionally(new NoSuchElementException());
            case UNRECORDED -> target.completeExceptionally(new IllegalStateException());
        }
    }

    void moveTo(long time) {
        if (time > now) {
            clock.advance(Duration.ofMillis(time - now));
            now = time;
        }
    }

    @Override
    public Instant instant() {
        return Instant.ofEpochMilli(now);
    }

    @Override
    public ZoneId getZone() {
        return ZoneOffset.UTC;
    }

    @Override
    public Clock withZone(ZoneId zone) {
        return this;
    }
}
