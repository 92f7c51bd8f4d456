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
 * <p>The timeouts, delays and waits of asynchronous calls end within {@link #advance}, each at its own time. A retry
 * delay of a synchronous call advances the clock in place of sleeping.
 */
public final class ManualClock {
    final long handle;
    private final PriorityQueue<Alarm> alarms = new PriorityQueue<>(
            Comparator.<Alarm, Duration>comparing(alarm -> alarm.due).thenComparingLong(alarm -> alarm.order));
    private final Serial woken = new Serial();
    private long scheduled;

    /** Starts at zero. */
    public ManualClock() {
        long clock = Native.made(out -> Native.abi().breaker_clock_create(0, 0, 0, out));
        handle = clock;
        Native.CLEANER.register(this, () -> Native.abi().breaker_clock_free(clock));
    }

    /** How far the clock has been advanced. */
    public Duration now() {
        long[] out = new long[1];
        Native.check(Native.abi().breaker_clock_read(handle, out), this);
        return new Struct(out).duration();
    }

    /** Moves the clock forward, and runs on this thread whatever falls due. */
    public void advance(Duration length) {
        if (length.isNegative()) {
            throw new IllegalArgumentException("a clock cannot be advanced by " + length);
        }
        Duration end = now().plus(length);
        for (Alarm alarm = moveTowards(end); alarm != null; alarm = moveTowards(end)) {
            alarm.rung.complete(null);
        }
    }

    /** Stops at the first alarm on the way, and returns it. */
    private synchronized Alarm moveTowards(Duration end) {
        Alarm due = alarms.isEmpty() || alarms.peek().due.compareTo(end) > 0 ? null : alarms.poll();
        Duration step = (due == null ? end : due.due).minus(now());
        if (!step.isNegative()) {
            Native.check(Native.abi().breaker_clock_advance(handle, Native.millis(step)), this);
        }
        return due;
    }

    private synchronized Future<?> schedule(Runnable task, Duration delay) {
        Alarm alarm = new Alarm(now().plus(delay), scheduled++);
        alarm.rung.thenRun(task);
        alarms.add(alarm);
        return alarm.rung;
    }

    /** Runs everything on the test's own threads, so that a test never has to wait. */
    final Time time = new Time() {
        @Override
        long nanos() {
            return now().toNanos();
        }

        @Override
        void soon(Runnable task) {
            woken.run(task);
        }

        @Override
        Future<?> later(Runnable task, Duration delay) {
            return schedule(task, delay);
        }

        @Override
        void block(Duration length, boolean delay) {
            if (delay) {
                advance(length);
                return;
            }
            Thread thread = Thread.currentThread();
            Future<?> alarm = length == null ? null : schedule(() -> LockSupport.unpark(thread), length);
            LockSupport.park(this);
            cancel(alarm);
        }
    };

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
