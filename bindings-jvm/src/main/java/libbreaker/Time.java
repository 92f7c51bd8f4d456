package libbreaker;

import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * How calls wait, and on which threads they go on: those of the system, unless {@link ManualClock} overrides it.
 *
 * <p>Timeouts are counted in one pool, and whatever may block runs in another, so that it cannot delay them. The
 * methods check the stack first, since an overflow in the middle of a shared queue would harm every call.
 */
class Time {
    static final Time SYSTEM = new Time();

    /** A waiting call looks again this often, in case the slot is held by a task that had no room to clean up. */
    private static final Duration LONGEST_WAIT = Duration.ofSeconds(1);
    private static final Pool TIMEOUTS = new Pool("libbreaker-timeouts", 16);
    private static final Pool WORKERS = new Pool("libbreaker-worker", 200);
    private static volatile ScheduledThreadPoolExecutor timer;

    long nanos() {
        return System.nanoTime();
    }

    /** The time as the native library reads it. */
    long libraryNanos() {
        return LibraryClock.now();
    }

    /** Whether this reading of {@link #libraryNanos} is still to come. */
    boolean isBefore(long time) {
        return Native.backend().isBefore(time);
    }

    /** What {@link #nanos} was at this reading of {@link #libraryNanos}. */
    long fromLibrary(long time) {
        return LibraryClock.toNanoTime(time);
    }

    /**
     * Changes whenever the clock jumps, as a manual one does. A wait that was worked out before a jump would end too
     * late, or never.
     */
    long jumps() {
        return 0;
    }

    /** Looks out for pauses of the JVM until this reading of {@link #nanos}. */
    void watchPauses(long until) {
        Pauses.watchUntil(until);
    }

    /** The longest since this reading of {@link #nanos}, in milliseconds. */
    long longestPause(long since) {
        return Pauses.longestSince(since);
    }

    /** How long to sleep in a wait of this length, where null is for ever. */
    Duration nap(Duration wait) {
        return wait == null || wait.compareTo(LONGEST_WAIT) > 0 ? LONGEST_WAIT : wait;
    }

    /** Runs a task without holding up this thread. */
    void soon(Runnable task, boolean mayBlock) {
        Stack.requireSome();
        if (!(mayBlock ? WORKERS : TIMEOUTS).offer(task)) {
            timer().execute(task);
        }
    }

    Future<?> later(Runnable task, boolean mayBlock, Duration delay) {
        Stack.requireSome();
        Pool pool = mayBlock ? WORKERS : TIMEOUTS;
        return timer().schedule(() -> pool.execute(task), delay.toNanos(), TimeUnit.NANOSECONDS);
    }

    /** Runs a task that may block on a worker, or on this thread if there can be none. */
    void work(Runnable task) {
        WORKERS.execute(task);
    }

    /** Parks for this long, or until it is unparked. A delay waits for nothing but time. */
    void block(Duration length, boolean delay, long jumpsBefore) {
        LockSupport.parkNanos(this, nap(length).toNanos());
    }

    static void cancel(Future<?> timer) {
        if (timer != null) {
            Stack.requireSome();
            timer.cancel(false);
        }
    }

    static ScheduledThreadPoolExecutor timer() {
        return timer != null ? timer : startTimer();
    }

    /** Its thread never ends, so that calls still time out when no other can start. */
    private static synchronized ScheduledThreadPoolExecutor startTimer() {
        if (timer == null) {
            Stack.requirePlenty();
            var started = new ScheduledThreadPoolExecutor(1, task -> Pool.daemon("libbreaker-timer", task));
            started.setRemoveOnCancelPolicy(true);
            try {
                started.prestartCoreThread();
            } catch (OutOfMemoryError noThread) {
                throw new BreakerException("the call needs a timer, whose thread cannot start: " + noThread);
            }
            timer = started;
        }
        return timer;
    }
}
