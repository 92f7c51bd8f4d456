package libbreaker;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.locks.LockSupport;

/** A call on its caller's thread. */
final class SyncCall<T> extends Call<T> {
    /** The thread's own permit to unpark is not enough, as a listener or a custom state may use it up. */
    private volatile boolean woken;

    private SyncCall(Breaker breaker, Fallback<?> fallback, boolean returning) {
        super(breaker, fallback, returning);
    }

    @SuppressWarnings("unchecked")
    static <T> T execute(Breaker breaker, byte[] command, Duration timeout, Callable<T> target, Fallback<?> fallback)
            throws Exception {
        SyncCall<T> call = new SyncCall<T>(breaker, fallback, false).run(command, timeout, target);
        Object answer = call.answer();
        if (call.error != null && answer instanceof CompletionStage) {
            throw misuse("fallback");
        }
        return (T) answer;
    }

    static <T> Result<T> tryExecute(Breaker breaker, byte[] command, Duration timeout, Callable<T> target) {
        Result<T> result = new SyncCall<T>(breaker, null, true).run(command, timeout, target).result();
        if (result.error() instanceof InterruptedException) {
            Thread.currentThread().interrupt();
        }
        return result;
    }

    private SyncCall<T> run(byte[] command, Duration timeout, Callable<T> target) {
        Objects.requireNonNull(target, "target");
        try {
            begin(command, timeout);
            while (step.action != Step.DONE) {
                if (step.action == Step.RUN) {
                    attempt(target);
                } else {
                    pause();
                }
            }
            return this;
        } finally {
            free();
        }
    }

    private void attempt(Callable<T> target) {
        T result;
        try {
            result = invoke(target);
        } catch (Throwable thrown) {
            threw(thrown);
            return;
        }
        if (result instanceof CompletionStage) {
            escaping = misuse("target");
            abandon(escaping);
        } else {
            returned(result);
        }
    }

    private static IllegalArgumentException misuse(String culprit) {
        return new IllegalArgumentException("the " + culprit + " returned a CompletionStage; use executeAsync");
    }

    private void pause() {
        Thread thread = Thread.currentThread();
        watch(() -> {
            woken = true;
            LockSupport.unpark(thread);
        });
        if (!woken && !Duration.ZERO.equals(step.time)) {
            breaker.time.block(step.time, step.action == Step.DELAY);
        }
        woken = false;
        if (Thread.interrupted()) {
            cancelled(new InterruptedException("interrupted while waiting for breaker " + breaker.name()));
        } else {
            resume();
        }
    }

    /** A client that is interrupted either says so, or throws an error of its own and leaves the flag set. */
    @Override
    boolean isCancellation(Exception thrown) {
        return thrown instanceof InterruptedException || Thread.currentThread().isInterrupted();
    }
}
