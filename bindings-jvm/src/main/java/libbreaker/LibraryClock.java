package libbreaker;

import java.util.concurrent.TimeUnit;

/**
 * The library's system clock, read through {@link System#nanoTime}. On most of Linux the two are one clock. Elsewhere
 * they have other origins, and may drift apart, so they are compared again from time to time.
 */
final class LibraryClock {
    private static final long BETWEEN_COMPARISONS = TimeUnit.SECONDS.toNanos(1);

    /** How far the library's clock is ahead. */
    private static volatile long offset;
    private static volatile long nextComparison = System.nanoTime();

    private LibraryClock() {}

    static long now() {
        long nanos = System.nanoTime();
        return (nanos - nextComparison < 0 ? nanos : compare()) + offset;
    }

    static long toNanoTime(long time) {
        return time - offset;
    }

    /** Moves the offset only as far as a reading proves it wrong, so a slow one does no harm. Gives the time after. */
    static long compare() {
        long before = System.nanoTime();
        long theirs = Native.abi().breaker_lane_time(0);
        long after = System.nanoTime();
        offset = Math.max(theirs - after, Math.min(offset, theirs - before));
        nextComparison = after + BETWEEN_COMPARISONS;
        return after;
    }
}
