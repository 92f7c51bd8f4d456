package libbreaker;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs tasks one at a time and in order, with no lock and no recursion, on whichever thread brought the first. */
final class Serial {
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final AtomicInteger pending = new AtomicInteger();

    /** The task must not throw. */
    void run(Runnable task) {
        tasks.add(task);
        if (pending.getAndIncrement() == 0) {
            do {
                tasks.remove().run();
            } while (pending.decrementAndGet() > 0);
        }
    }
}
