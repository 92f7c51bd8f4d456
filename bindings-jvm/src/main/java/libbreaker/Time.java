package libbreaker;

import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** How calls wait: on the system's clock, unless {@link ManualClock} overrides it. */
class Time {
    static final Time SYSTEM = new Time();

    long nanos() {
        return System.nanoTime();
    }

    /** Runs a task without holding up this thread. */
    void soon(Runnable task) {
        Threads.WORKERS.execute(task);
    }

    Future<?> later(Runnable task, Duration delay) {
        return Threads.TIMER.schedule(() -> soon(task), delay.toNanos(), TimeUnit.NANOSECONDS);
    }

    /** Parks for this long, or with null until it is unparked. A delay waits for nothing but time. */
    void block(Duration length, boolean delay) {
        if (length == null) {
            LockSupport.park(this);
        } else {
            LockSupport.parkNanos(this, length.toNanos());
        }
    }

    static void cancel(Future<?> timer) {
        if (timer != null) {
            timer.cancel(false);
        }
    }

    /** Daemons, made on first use, that end when idle. Unbounded, so that no user's code delays a timeout. */
    private static final class Threads {
        static final ExecutorService WORKERS = Executors.newCachedThreadPool(Threads::daemon);
        static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, Threads::daemon);

        static {
            TIMER.setRemoveOnCancelPolicy(true);
            TIMER.setKeepAliveTime(1, TimeUnit.MINUTES);
            TIMER.allowCoreThreadTimeOut(true);
        }

        private static Thread daemon(Runnable task) {
            Thread thread = new Thread(null, task, "libbreaker", 0, false);
            thread.setDaemon(true);
            return thread;
        }
    }
}
