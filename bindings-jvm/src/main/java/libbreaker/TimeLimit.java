package libbreaker;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;

/** The time limits of the attempts that a thread is inside. Each may be on a clock of its own. */
final class TimeLimit {
    /** An array, so that leaving a limit needs no method call, which could overflow the stack. */
    private static final ThreadLocal<TimeLimit[]> INNERMOST = ThreadLocal.withInitial(() -> new TimeLimit[1]);

    private final Time time;
    private final long started;
    private final long until;
    private TimeLimit outer;

    TimeLimit(Time time, Duration left) {
        this(time, time.nanos(), left.toNanos());
    }

    TimeLimit(Time time, long started, long length) {
        this.time = time;
        this.started = started;
        until = started + length;
        time.watchPauses(until);
    }

    /** The JVM's longest pause during the attempt so far, in milliseconds. */
    long longestPause() {
        return time.longestPause(started);
    }

    Duration left() {
        return Duration.ofNanos(Math.max(0, until - time.nanos()));
    }

    <R> R call(Callable<R> target) throws Exception {
        TimeLimit[] innermost = INNERMOST.get();
        outer = innermost[0];
        innermost[0] = this;
        try {
            return target.call();
        } finally {
            innermost[0] = outer;
        }
    }

    /** The time until the nearest. */
    static Optional<Duration> remaining() {
        TimeLimit innermost = INNERMOST.get()[0];
        long nearest = Long.MAX_VALUE;
        for (TimeLimit limit = innermost; limit != null; limit = limit.outer) {
            nearest = Math.min(nearest, limit.until - limit.time.nanos());
        }
        return innermost == null ? Optional.empty() : Optional.of(Duration.ofNanos(Math.max(0, nearest)));
    }
}
