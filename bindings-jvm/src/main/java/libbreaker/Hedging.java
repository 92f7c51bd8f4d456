package libbreaker;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;

/** The attempts of a call that may run several at once, and the timer that asks the core for the next. */
final class Hedging {
    /** The oldest first. */
    private final List<AsyncAttempt> attempts = new ArrayList<>();
    private final Time time;
    private final Runnable onTimer;
    private Future<?> timer;

    /** {@code resume} is a move of the call. */
    Hedging(Time time, Mailbox mailbox, Runnable resume) {
        this.time = time;
        onTimer = () -> mailbox.postFromWorker(() -> {
            if (!hasNews()) {
                resume.run();
            }
        });
    }

    void add(AsyncAttempt attempt) {
        attempts.removeIf(earlier -> !earlier.counts());
        attempts.add(attempt);
    }

    /** Null if no target has been run under this number. */
    AsyncAttempt find(int number) {
        for (AsyncAttempt attempt : attempts) {
            if (attempt.step.attempt == number) {
                return attempt;
            }
        }
        return null;
    }

    /** Null if none is running. */
    AsyncAttempt oldest() {
        for (AsyncAttempt attempt : attempts) {
            if (attempt.counts()) {
                return attempt;
            }
        }
        return null;
    }

    /** Whether an attempt has ended and its report is still to come, which brings a new step and perhaps the answer. */
    private boolean hasNews() {
        for (AsyncAttempt attempt : attempts) {
            if (attempt.counts() && attempt.ended.isDone()) {
                return true;
            }
        }
        return false;
    }

    /** Replaces the timer. Null is never. */
    void resumeAfter(Duration wait) {
        Time.cancel(timer);
        timer = null;
        if (Duration.ZERO.equals(wait)) {
            time.soon(onTimer, false);
        } else if (wait != null) {
            timer = time.later(onTimer, false, wait);
        }
    }

    void cancelAll() {
        resumeAfter(null);
        for (AsyncAttempt attempt : attempts) {
            attempt.cancel();
        }
    }
}
