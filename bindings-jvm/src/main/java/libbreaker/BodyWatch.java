package libbreaker;

import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** Tells a breaker, once at most, that a body broke after its call had ended. It holds nothing of the breaker's. */
final class BodyWatch {
    /** For a body whose end no breaker is to hear of. */
    static final BodyWatch NONE = new BodyWatch(null, null, null, null, null);

    private static final long NOT_WAITING = Long.MIN_VALUE;

    private final Breaker breaker;
    /** Empty if the call was no success, or nothing more is to be told. */
    private final AtomicReference<long[]> receipt;
    private final Predicate<Exception> ignores;
    private final Duration left;
    private final Duration allowed;
    private volatile long waitingSince = NOT_WAITING;
    private volatile TimeLimit limit;

    /** The times are null if the attempt had no limit. */
    BodyWatch(Breaker breaker, long[] receipt, Predicate<Exception> ignores, Duration left, Duration allowed) {
        this.breaker = breaker;
        this.receipt = new AtomicReference<>(receipt);
        this.ignores = ignores;
        this.left = left;
        this.allowed = allowed;
    }

    /** Has {@code expire} get an error when the rest of the attempt's time has passed. Gives the timer, or null. */
    Future<?> limit(Consumer<Exception> expire) {
        if (left == null) {
            return null;
        }
        limit = new TimeLimit(breaker.time, left);
        Runnable ring = () -> expire.accept(HttpCall.asTheClients(breaker.timeoutError(allowed)));
        return breaker.time.later(ring, true, left);
    }

    /** Says whether the reader now waits for the server. */
    void waiting(boolean waits) {
        if (receipt.get() != null) {
            waitingSince = waits ? breaker.time.nanos() : NOT_WAITING;
        }
    }

    /** From now on, nothing that happens to the body is the server's fault. */
    void stop() {
        receipt.set(null);
    }

    void failed(Exception error) {
        report(Header.OUTCOME_FAILURE, error);
    }

    void timedOut(Exception error) {
        report(Header.OUTCOME_TIMED_OUT, error);
    }

    void cancelled(Exception cause) {
        report(Header.OUTCOME_CANCELLED, cause);
    }

    private void report(int outcome, Exception error) {
        long[] words = receipt.getAndSet(null);
        long since = waitingSince;
        if (words == null || outcome != Header.OUTCOME_FAILURE && since == NOT_WAITING) {
            return;
        }
        try {
            if (outcome != Header.OUTCOME_CANCELLED && ignores.test(error)) {
                return;
            }
        } catch (RuntimeException thrown) {
            Warnings.threw("ignore", breaker.name(), thrown);
            return;
        }
        Duration waited = since == NOT_WAITING ? null : Duration.ofNanos(breaker.time.nanos() - since);
        new Task(breaker) {
            @Override
            void work() {
                reported = error;
                interpreter().input().setNumber(Layout.INPUT_PAUSE_MS, limit == null ? 0 : limit.longestPause())
                        .setPermit(words);
                interpreter().report(Header.INPUT_BODY, 1, outcome, waited);
            }
        }.runGuarded();
    }
}
