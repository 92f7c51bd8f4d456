package libbreaker;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.TimeUnit;

/**
 * A bounded set of daemon threads that end when idle.
 *
 * <p>The JDK's pools either start a thread for each task or keep none idle, and drop a task whose thread cannot start.
 */
final class Pool {
    private static final long IDLE_NANOS = TimeUnit.MINUTES.toNanos(1);
    /** Failing to start a thread takes milliseconds, so it is not tried again for this long. */
    private static final long PAUSE_NANOS = TimeUnit.SECONDS.toNanos(1);

    private final String name;
    private final int limit;
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    private int threads;
    private int idle;
    private long nextStart = System.nanoTime();

    Pool(String name, int limit) {
        this.name = name;
        this.limit = limit;
    }

    /** Runs the task on this thread only if the pool has none and can start none. */
    void execute(Runnable task) {
        if (!offer(task)) {
            task.run();
        }
    }

    /** False if the pool has no thread and can start none. */
    synchronized boolean offer(Runnable task) {
        if (tasks.size() >= idle && threads < limit && System.nanoTime() - nextStart >= 0) {
            Stack.requirePlenty();
            try {
                daemon(name, this::work).start();
                threads++;
            } catch (OutOfMemoryError noThread) {
                nextStart = System.nanoTime() + PAUSE_NANOS;
            }
        }
        if (threads == 0) {
            return false;
        }
        tasks.add(task);
        notify();
        return true;
    }

    private void work() {
        while (runNext()) {
            // An interrupt was meant for the task that has just ended.
            Thread.interrupted();
        }
    }

    /** A method of its own, so that an idle thread holds on to no task. */
    private boolean runNext() {
        Runnable task = take();
        try {
            if (task != null) {
                task.run();
            }
        } catch (Throwable thrown) {
            Warnings.threw("a task", name, thrown);
        }
        return task != null;
    }

    /** Null ends the thread. */
    private synchronized Runnable take() {
        long until = System.nanoTime() + IDLE_NANOS;
        idle++;
        for (long left = IDLE_NANOS; tasks.isEmpty() && left > 0; left = until - System.nanoTime()) {
            try {
                TimeUnit.NANOSECONDS.timedWait(this, left);
            } catch (InterruptedException stop) {
                break;
            }
        }
        idle--;
        if (tasks.isEmpty()) {
            threads--;
        }
        return tasks.poll();
    }

    /** It inherits no thread-locals, which would be those of whichever call came first. */
    static Thread daemon(String name, Runnable task) {
        Thread thread = new Thread(null, task, name, 0, false);
        thread.setDaemon(true);
        return thread;
    }
}
