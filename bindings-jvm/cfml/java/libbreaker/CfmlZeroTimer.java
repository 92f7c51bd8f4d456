package libbreaker;

import java.time.Duration;

/**
 * Internal: a DefaultState's timer of 0. The core's shortest open period stands for it, and a caller waits for the end
 * of that instead of being rejected.
 */
public final class CfmlZeroTimer {
    private static final Duration SHORTEST_PERIOD = Duration.ofMillis(1);

    private final Breaker breaker;

    public CfmlZeroTimer(Breaker breaker) {
        this.breaker = breaker;
    }

    /** Does not wait for a longer period, as from {@code trip()} or the options. */
    public void await() {
        if (breaker.state() != State.OPEN) {
            return;
        }
        Duration left = breaker.snapshot().retryAfter().orElse(Duration.ZERO);
        if (left.compareTo(SHORTEST_PERIOD) <= 0) {
            long end = breaker.time.nanos() + left.toNanos();
            for (long nanos = left.toNanos(); nanos > 0; nanos = end - breaker.time.nanos()) {
                breaker.time.block(Duration.ofNanos(nanos), true, breaker.time.jumps());
            }
        }
    }
}
