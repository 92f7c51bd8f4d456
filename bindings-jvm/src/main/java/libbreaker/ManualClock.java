package libbreaker;

import java.time.Duration;
import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;

/**
 * Time for tests: it starts at zero and moves only when it is advanced.
 *
 * <p>The timeouts, delays and waits of asynchronous calls end within {@link #advance}. A retry delay of a synchronous
 * call advances the clock in place of sleeping.
 */
public final class ManualClock {
    final long handle;
    final Time time;
    private final PriorityQueue<Alarm> alarms = new PriorityQueue<>(
            Comparator.<Alarm, Duration>comparing(alarm -> alarm.due).thenComparingLong(alarm -> alarm.order));
    private final Serial woken = new Serial();
    private long scheduled;

    /** Starts at zero. */
    public ManualClock() {
        Startup.prepare();
        time = new ManualTime();
        long clock = Native.made(out -> Native.abi().breaker_clock_create(0, 0, 0, out));
        handle = clock;
        Native.CLEANER.register(this, () -> Native.abi().breaker_clock_free(clock));
    }

    /** How far the clock has been advanced. */
    public Duration now() {
        long[] out = new long[1];
        Native.check(Native.abi().breaker_clock_read(handle, out), this);
        return Native.duration(Double.longBitsToDouble(out[0]));
    }

    /** Moves the clock forward at once. What is then due runs on this thread, in order, and sees the new time. */
    public void advance(Duration length) {
        if (length.isNegative()) {
            throw new IllegalArgumentException("a clock cannot be advanced by " + length);
        }
        Stack.requirePlenty();
        Native.check(Native.abi().breaker_clock_advance(handle, Native.millis(length)), this);
        for (Alarm alarm = takeDue(); alarm != null; alarm = takeDue()) {
            alarm.rung.complete(null);
        }
    }

    private synchronized Alarm takeDue() {
        return alarms.isEmpty() || alarms.peek().due.compareTo(now()) > 0 ? null : alarms.poll();
    }

    private synchronized Future<?> schedule(Runnable task, Duration delay) {
        Alarm alarm = new Alarm(now().plus(delay), scheduled++);
        alarm.rung.thenRun(task);
        alarms.add(alarm);
        return alarm.rung;
    }

    /** Runs everything on the test's own threads, so that a test never has to wait. */
    private final class ManualTime extends Time {
        @Override
        long nanos() {
            return now().toNanos();
        }

        @Override
        long libraryNanos() {
            return nanos();
        }

        @Override
        boolean isBefore(long time) {
            return nanos() < time;
        }

        @Override
        long fromLibrary(long time) {
            return time;
        }

        @Override
        long jumps() {
            return nanos();
        }

        @Override
        void watchPauses(long until) {}

        @Override
        long longestPause(long since) {
            return 0;
        }

        @Override
        Duration nap(Duration wait) {
            return wait;
        }

        @Override
        void soon(Runnable task, boolean mayBlock) {
            Stack.requireSome();
            woken.run(task);
        }

        @Override
        void work(Runnable task) {
            task.run();
        }

        @Override
        Future<?> later(Runnable task, boolean mayBlock, Duration delay) {
            Stack.requirePlenty();
            return schedule(task, delay);
        }

        @Override
        void block(Duration length, boolean delay, long jumpsBefore) {
            if (delay) {
                advance(length);
                return;
            }
            Thread thread = Thread.currentThread();
            Future<?> alarm = length == null ? null : schedule(() -> LockSupport.unpark(thread), length);
            if (jumps() == jumpsBefore) {
                LockSupport.park(this);
            }
            cancel(alarm);
        }
    }

    private static final class Alarm {
        final Duration due;
        final long order;
        final CompletableFuture<Void> rung = new CompletableFuture<>();

        Alarm(Duration due, long order) {
            this.due = due;
            this.order = order;
        }
    }
}
