package libbreaker;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;

/** A call on its caller's thread. */
final class SyncCall<T> extends Call<T> {
    private final Callable<T> target;
    /** The thread's own permit to unpark is not enough, as a listener or a custom state may use it up. */
    private volatile boolean woken;

    private SyncCall(Breaker breaker, Plan plan, Callable<T> target, Fallback<?> fallback, boolean returning) {
        super(breaker, breaker.hooks, plan, fallback, returning);
        this.target = Objects.requireNonNull(target, "target");
    }

    @SuppressWarnings("unchecked")
    static <T> T execute(Breaker breaker, Plan plan, Callable<T> target, Fallback<?> fallback) throws Exception {
        SyncCall<T> call = new SyncCall<>(breaker, plan, target, fallback, false);
        call.runGuarded();
        Object answer = call.answer();
        if (call.step.fallsBack() && Stages.isStage(answer)) {
            throw misuse("fallback");
        }
        call.answered();
        return (T) answer;
    }

    static <T> Result<T> tryExecute(Breaker breaker, Plan plan, Callable<T> target) {
        SyncCall<T> call = new SyncCall<>(breaker, plan, target, null, true);
        call.runGuarded();
        Result<T> result = call.result();
        if (result.error() instanceof InterruptedException) {
            Thread.currentThread().interrupt();
        }
        return result;
    }

    @Override
    void work() {
        begin(0);
        while (!step.isLast()) {
            if (step.isInjected()) {
                inject();
            } else if (step.runs()) {
                attempt();
            } else {
                pause();
            }
        }
    }

    private void attempt() {
        T result;
        try {
            result = invoke(target);
        } catch (Throwable thrown) {
            threw(thrown);
            return;
        }
        if (Stages.isStage(result)) {
            escaping = misuse("target");
            endNeutrally(escaping);
        } else {
            returned(result);
        }
    }

    private static IllegalArgumentException misuse(String culprit) {
        return new IllegalArgumentException("the " + culprit + " returned a CompletionStage; use executeAsync");
    }

    private void pause() {
        Stack.requirePlenty();
        Thread thread = Thread.currentThread();
        // A wake-up before the first watch is lost, so the call then looks again at once.
        boolean first = interpreter().watch(() -> {
            woken = true;
            LockSupport.unpark(thread);
        });
        if (!first && !woken && !Duration.ZERO.equals(step.left)) {
            breaker.time.block(step.left, step.isDelay(), jumpsBefore);
        }
        woken = false;
        cleanUpInterrupted();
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
