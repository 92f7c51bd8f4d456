package libbreaker;

import java.util.concurrent.TimeUnit;

/**
 * Notices when the whole JVM could not run, as in a long collection or a frozen process: a check on the timer's thread
 * then comes late. The checks go on until just after the last limit of any attempt so far. Times are those of
 * {@link System#nanoTime}.
 */
final class Pauses {
    private static final long CHECK = TimeUnit.MILLISECONDS.toNanos(Header.PAUSE_CHECK_MS);
    /** The checks are extended by this much more than is needed, so that few attempts have to do it. */
    private static final long SPARE = TimeUnit.SECONDS.toNanos(1);

    private static volatile long watchedUntil = System.nanoTime();
    private static volatile boolean checking;
    private static volatile long nextCheck;
    private static volatile Pause latest;

    private Pauses() {}

    /** Has the checks go on until this time at least. */
    static void watchUntil(long time) {
        if (time - watchedUntil > 0) {
            extend(time);
        }
    }

    /** The longest pause from this time until now, in whole milliseconds. */
    static long longestSince(long start) {
        // After a pause this thread may well run before the check does.
        long longest = checking ? millisWithin(nextCheck, System.nanoTime(), start) : 0;
        for (Pause pause = latest; pause != null && pause.end - start > 0; pause = pause.longer) {
            longest = Math.max(longest, millisWithin(pause.begin, pause.end, start));
        }
        return longest;
    }

    /** How much of the time from {@code begin} to {@code end} is after {@code start}. */
    private static long millisWithin(long begin, long end, long start) {
        return TimeUnit.NANOSECONDS.toMillis(Math.max(0, Math.min(end - begin, end - start)));
    }

    private static synchronized void extend(long time) {
        if (!checking) {
            Stack.requirePlenty();
            try {
                schedule(System.nanoTime());
                checking = true;
            } catch (BreakerException noThread) {
                // A synchronous call needs no timer to be protected. A later one tries again.
            }
        }
        if (time - watchedUntil > 0) {
            watchedUntil = time + SPARE;
        }
    }

    private static void schedule(long now) {
        Time.timer().schedule(Pauses::check, CHECK, TimeUnit.NANOSECONDS);
        nextCheck = now + CHECK;
    }

    private static synchronized void check() {
        long now = System.nanoTime();
        boolean scheduled = false;
        try {
            latest = new Pause(nextCheck, now, latest);
            if (watchedUntil - now > 0) {
                schedule(now);
                scheduled = true;
            }
        } finally {
            // Even with no memory left, a check that will never come must not look like a pause.
            checking = scheduled;
        }
    }

    /** One late check. An earlier one that was no later is never any attempt's longest, so the list stays short. */
    private static final class Pause {
        final long begin;
        final long end;
        final Pause longer;

        Pause(long begin, long end, Pause previous) {
            this.begin = begin;
            this.end = end;
            Pause earlier = previous;
            while (earlier != null && earlier.millis() <= millis()) {
                earlier = earlier.longer;
            }
            longer = earlier;
        }

        private long millis() {
            return millisWithin(begin, end, begin);
        }
    }
}
