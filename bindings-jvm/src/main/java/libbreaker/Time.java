package libbreaker;

import java.time.Duration;
import java.util.concurrent.ForkJoinPool;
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

    /** Daemons, made on first use, that end when idle. The common pool may be full of hung calls just when we need it. */
    private static final class Threads {
        static final ForkJoinPool WORKERS = new ForkJoinPool(Math.max(2, Runtime.getRuntime().availableProcessors()),
                ForkJoinPool.defaultForkJoinWorkerThreadFactory, null, true);
        static final ScheduledThreadPoolExecutor TIMER = new ScheduledThreadPoolExecutor(1, task -> {
            Thread thread = new Thread(task, "libbreaker-timer");
            thread.setDaemon(true);
            return thread;
        });

        static {
            TIMER.setRemoveOnCancelPolicy(true);
            TIMER.setKeepAliveTime(1, TimeUnit.MINUTES);
            TIMER.allowCoreThreadTimeOut(true);
        }
    }
}
