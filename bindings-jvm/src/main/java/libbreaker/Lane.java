package libbreaker;

import static libbreaker.LaneLayout.AT_ALLOWANCE;
import static libbreaker.LaneLayout.AT_DURATIONS;
import static libbreaker.LaneLayout.AT_FIRST_TICKET;
import static libbreaker.LaneLayout.AT_FLAGS;
import static libbreaker.LaneLayout.AT_LAST_TICKET;
import static libbreaker.LaneLayout.AT_LIMITED_TICKETS;
import static libbreaker.LaneLayout.AT_QUICK;
import static libbreaker.LaneLayout.AT_SLOTS;
import static libbreaker.LaneLayout.AT_SUCCESSES;
import static libbreaker.LaneLayout.AT_TICKETS;
import static libbreaker.LaneLayout.AT_UNTIL;
import static libbreaker.LaneLayout.BOUNDS_MS;
import static libbreaker.LaneLayout.CLOSED;
import static libbreaker.LaneLayout.EXPIRES;
import static libbreaker.LaneLayout.HEARD;
import static libbreaker.LaneLayout.HISTOGRAM;
import static libbreaker.LaneLayout.LIMITED;
import static libbreaker.LaneLayout.OPEN;
import static libbreaker.LaneLayout.TAG;
import static libbreaker.LaneLayout.TIMED;
import static libbreaker.LaneLayout.TIME_LIMIT;

import java.lang.ref.Reference;

/**
 * A breaker's fast lane, in the library's own memory, by the rules of schema/lane.toml.
 *
 * <p>The memory is freed when its breaker is collected, so each use ends in a reachability fence. No method is called
 * between a change to the counts and the change to the task's permit, since the stack could overflow there.
 */
final class Lane {
    /** The library's times are unsigned, and this is the greatest. */
    static final long NEVER = -1;

    // The words of a permit.
    static final int STARTED = 1;
    private static final int TICKET = 0;
    private static final int TAGGED = 2;

    private static final long LOW_HALF = 0xffffffffL;

    private final long address;
    private final Words words;
    /** Null until the first success that goes into a histogram. */
    private volatile Words durations;

    Lane(Breaker breaker) {
        address = LaneMemory.locate(breaker);
        words = LaneMemory.view(address, LaneLayout.SIZE);
    }

    /** Gives the task a permit if the lane admits it. The result is then the allowance of a whole call. */
    long enter(Task task) {
        long allowance = admit(task);
        Reference.reachabilityFence(task.breaker);
        return allowance;
    }

    /** Counts the success of the task's permit and tells the listeners. If this is false, nothing has happened. */
    boolean leave(Task task, long allowance) {
        boolean left = succeed(task, allowance);
        Reference.reachabilityFence(task.breaker);
        return left;
    }

    private long admit(Task task) {
        long flags = words.get(AT_FLAGS);
        if ((flags & OPEN) == 0) {
            return NEVER;
        }
        // The start is always read, because any call can be interrupted, and the core then asks how long it ran.
        long started = task.breaker.time.libraryNanos();
        long allowance = (flags & TIME_LIMIT) != 0 ? words.get(AT_ALLOWANCE) : NEVER;
        long[] permit = {0, started, flags & TAG, address};
        long ticket = (flags & LIMITED) == 0 ? words.add(AT_TICKETS, 1) : takeLimitedTicket(flags, started);
        if ((ticket & CLOSED) == 0) {
            permit[TICKET] = ticket;
            task.permit = permit;
            permit[TAGGED] |= (words.get(AT_SUCCESSES) & LOW_HALF) << 16;
        }
        return allowance;
    }

    private long takeLimitedTicket(long flags, long started) {
        if ((flags & EXPIRES) != 0 && !isBelow(started, words.get(AT_UNTIL))) {
            return CLOSED;
        }
        while (true) {
            long ticket = words.get(AT_LIMITED_TICKETS);
            long slots = words.get(AT_SLOTS);
            if ((ticket & CLOSED) != 0 || !isBelow(ticket, words.get(AT_LAST_TICKET))
                    || ticket - (words.get(AT_SUCCESSES) & LOW_HALF) >= slots) {
                return CLOSED;
            }
            if (words.swap(AT_LIMITED_TICKETS, ticket, ticket + 1)) {
                return ticket;
            }
        }
    }

    private boolean succeed(Task task, long allowance) {
        long[] permit = task.permit;
        long word = words.get(AT_SUCCESSES);
        long flags = words.get(AT_FLAGS);
        if ((word & CLOSED) != 0 || ((flags ^ permit[TAGGED]) & TAG) != 0
                || permit[TICKET] < words.get(AT_FIRST_TICKET)) {
            return false;
        }
        long started = permit[STARTED];
        long until = earlier(words.get(AT_UNTIL), started, allowance);
        if ((flags & TIMED) != 0) {
            if (started == NEVER) {
                return false;
            }
            until = earlier(until, started, words.get(AT_QUICK));
        }
        if ((flags & (HISTOGRAM | HEARD)) != 0) {
            return countMeasured(task, word, flags, until);
        }
        return (until == NEVER || task.breaker.time.isBefore(until)) && count(task, word);
    }

    private boolean countMeasured(Task task, long word, long flags, long until) {
        long now = task.breaker.time.libraryNanos();
        long took = Math.max(0, now - task.permit[STARTED]);
        Words histogram = (flags & HISTOGRAM) != 0 ? durations() : null;
        if (!isBelow(now, until) || !count(task, word)) {
            return false;
        }
        if (histogram != null) {
            observe(histogram, took);
        }
        if ((flags & HEARD) != 0) {
            task.breaker.deliver(new Event(task.breaker.name(), took));
        }
        return true;
    }

    /** {@code first} is the word of the successes, as it was before the permit was checked. */
    private boolean count(Task task, long first) {
        long word = first;
        while (word >>> 32 == first >>> 32 && (word & LOW_HALF) != LOW_HALF) {
            if (words.swap(AT_SUCCESSES, word, word + 1)) {
                task.permit = null;
                return true;
            }
            word = words.get(AT_SUCCESSES);
        }
        return false;
    }

    private Words durations() {
        if (durations == null) {
            durations = LaneMemory.view(words.get(AT_DURATIONS), (BOUNDS_MS.length + 2) * Long.BYTES);
        }
        return durations;
    }

    private static void observe(Words histogram, long took) {
        int bucket = 0;
        while (bucket < BOUNDS_MS.length && BOUNDS_MS[bucket] * 1_000_000 < took) {
            bucket++;
        }
        histogram.add(bucket * Long.BYTES, 1);
        if (took >= 1000) {
            histogram.add((BOUNDS_MS.length + 1) * Long.BYTES, took / 1000);
        }
    }

    /** The earlier of {@code time} and the end of a span, which may be too long to add up. */
    private static long earlier(long time, long start, long length) {
        return isBelow(start, time) && isBelow(length, time - start) ? start + length : time;
    }

    private static boolean isBelow(long left, long right) {
        return left + Long.MIN_VALUE < right + Long.MIN_VALUE;
    }
}
