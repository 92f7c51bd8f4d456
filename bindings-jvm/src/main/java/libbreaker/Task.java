package libbreaker;

import java.time.Duration;

/**
 * One call, permit, reading or control: what Java holds for it, and the promise that the core sees its end.
 *
 * <p>The stack may overflow at any method call, even in a {@code catch} block. So a task that breaks down with no room
 * to clean up is put on a list, and the next task of any breaker that has room cleans up for it.
 */
abstract class Task {
    private static volatile Task interrupted;

    final Breaker breaker;
    /** With its NUL. Null if there is none. */
    byte[] command;
    /** A permit that this task has to settle. Null once the core has taken it. */
    long[] permit;
    /** A body may follow its success, so each step that runs has a receipt. */
    boolean wantsReceipts;
    /** What a custom state gave when the running attempt started. */
    Object token;
    /** What the latest attempt ended with, or the caller cancelled with. May be null. */
    Exception reported;
    /** What {@link #work} threw, or null. */
    Throwable breakdown;

    /** Null for as long as the task is on the fast lane. */
    private Interpreter interpreter;
    private Task nextInterrupted;

    Task(Breaker breaker) {
        this.breaker = breaker;
    }

    /** The task's own work, which {@link #runGuarded} runs. */
    abstract void work();

    /** Stops the attempt with this number, as far as that is possible. */
    void cancelAttempt(int number) {}

    /** Has {@code release} run when the attempt that timed out ends, or after this long. */
    void holdSlot(int number, Runnable release, Duration longest) {
        release.run();
    }

    /** Follows the cleaning up after {@link #work} threw this. */
    void brokeDown(Throwable cause) {}

    final Interpreter interpreter() {
        if (interpreter == null) {
            interpreter = new Interpreter(this);
        }
        return interpreter;
    }

    /** After this throws, the task may belong to another thread and must be left alone. */
    final void runGuarded() {
        try {
            cleanUpInterrupted();
            work();
        } catch (Throwable thrown) {
            breakdown = thrown;
            try {
                Stack.requirePlenty();
                cleanUp();
            } catch (StackOverflowError noRoom) {
                // No method may be called here.
                synchronized (Task.class) {
                    try {
                        nextInterrupted = interrupted;
                    } catch (StackOverflowError afterLocking) {
                        // HotSpot's interpreter keeps a lock on the stack, and checks for room once it has it.
                        nextInterrupted = interrupted;
                    }
                    interrupted = this;
                }
            }
            throw thrown;
        }
    }

    static void cleanUpInterrupted() {
        if (interrupted != null) {
            cleanUpEach();
        }
    }

    private static void cleanUpEach() {
        while (interrupted != null && Stack.hasPlenty()) {
            Task task = takeInterrupted();
            try {
                if (task != null) {
                    task.cleanUp();
                }
            } catch (StackOverflowError stillNoRoom) {
                synchronized (Task.class) {
                    task.nextInterrupted = interrupted;
                    interrupted = task;
                }
                return;
            }
        }
    }

    private static synchronized Task takeInterrupted() {
        Task task = interrupted;
        interrupted = task == null ? null : task.nextInterrupted;
        return task;
    }

    /** If this overflows, it can be run again. */
    private void cleanUp() {
        try {
            interpreter().abandon();
        } catch (RuntimeException | OutOfMemoryError thrown) {
            Warnings.threw("abandoning a call", breaker.name(), thrown);
        }
        brokeDown(breakdown);
    }
}
