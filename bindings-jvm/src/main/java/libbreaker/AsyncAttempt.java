package libbreaker;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;

/** One run of an asynchronous target. Only the owner of its call's mailbox changes it. */
final class AsyncAttempt {
    /** The step that started it. */
    final Step step;
    /** Null if it has none. */
    final TimeLimit limit;
    /** A sign of the stage's end that works for every kind of stage. */
    final CompletableFuture<Void> ended = new CompletableFuture<>();
    /** Null until the target has returned one. */
    CompletionStage<?> stage;
    /** Ends it at its limit. May be null. */
    Future<?> timer;
    private boolean over;

    AsyncAttempt(Step step, TimeLimit limit) {
        this.step = step;
        this.limit = limit;
    }

    /** Whether the core still waits to hear how it ends. */
    boolean counts() {
        return !over;
    }

    /** From now on, neither its stage nor its timer matters. */
    void close() {
        over = true;
        Time.cancel(timer);
    }

    void cancel() {
        close();
        try {
            if (stage instanceof Future) {
                ((Future<?>) stage).cancel(true);
            }
        } catch (RuntimeException cannotBeCancelled) {
            // It runs on, as a minimal stage does.
        }
    }

    /** Has {@code release} run when the stage ends, or after this long. */
    void holdSlot(Time time, Runnable release, Duration longest) {
        Future<?> expiry = ended.isDone() ? null : time.later(release, false, longest);
        ended.thenRun(() -> {
            release.run();
            Time.cancel(expiry);
        });
    }
}
