package libbreaker;

import java.util.concurrent.atomic.AtomicLong;

/** A {@code breaker_task_t}, which serves one {@link Task} after another. */
final class TaskHandle {
    private static final Spares<TaskHandle> SPARES = new Spares<>();
    private static final AtomicLong LAST_ID = new AtomicLong();

    /** What the core calls it when it is woken. */
    final long id = LAST_ID.incrementAndGet();
    final long address;

    private TaskHandle() {
        long made = Native.made(out -> Native.abi().breaker_task_create(id, out));
        address = made;
        // Freeing a task that is under way abandons it, which can run listeners. The cleaner's thread must not.
        Native.CLEANER.register(this, () -> Time.SYSTEM.work(() -> Native.abi().breaker_task_free(made)));
    }

    static TaskHandle take() {
        TaskHandle spare = SPARES.take();
        return spare != null ? spare : new TaskHandle();
    }

    void giveBack() {
        SPARES.keep(this);
    }
}
