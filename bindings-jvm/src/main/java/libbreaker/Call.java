package libbreaker;

import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;

/**
 * One whole call. The core decides each step; this reports to it, and holds what only Java can. One thread at a time.
 */
abstract class Call<T> {
    static final int SUCCESS = 0;
    static final int FAILURE = 1;
    static final int FINAL_FAILURE = 2;
    static final int IGNORED = 3;
    static final int TIMED_OUT = 4;
    static final int CANCELLED = 5;
    static final int FINAL_TIMEOUT = 6;
    static final int CALLER_TIMED_OUT = 7;
    static final int RUNS_ON = 256;

    private static final ThreadLocal<Supplier<Duration>> REMAINING = new ThreadLocal<>();

    final Breaker breaker;
    final Hooks hooks;
    /** Null if there is none. */
    final Fallback<?> fallback;
    Step step;
    T value;
    Exception error;
    /** The error only stands for a value that {@code failIf} matched. */
    boolean badValue;
    /** Thrown to the caller in every form: an {@link Error}, or a misuse. */
    Throwable escaping;

    final boolean returning;
    /** While the call is on the fast lane. Once it has left, it has a handle unless it is done. */
    private long[] permit;
    private long handle;
    private long wakeContext;
    private boolean tracked;
    private Object token;

    Call(Breaker breaker, Fallback<?> own, boolean returning) {
        this.breaker = breaker;
        this.returning = returning;
        hooks = breaker.hooks;
        fallback = returning ? null : own != null ? own : hooks.fallback;
    }

    /** Whether this error of a target is its caller's cancellation. */
    abstract boolean isCancellation(Exception thrown);

    /** The command and the timeout may be null. */
    final void begin(byte[] command, Duration timeout) {
        // The lane cannot say whether a retry is possible, and retryIf is asked only if one is.
        if (command == null && timeout == null && hooks.retryIf == null) {
            long[] words = new long[Permit.WORDS];
            if (Native.check(Native.backend().breaker_lane_enter(breaker.handle, words), breaker) == Native.OK) {
                permit = words;
                step = Step.ENTERED;
                return;
            }
        }
        move(true, (out, next) -> Native.backend()
                .breaker_call_begin(breaker.handle, command, Native.millis(timeout), flags(), out, next));
    }

    /** Calls the target, which can ask how long it has. */
    final <R> R invoke(Callable<R> target) throws Exception {
        if (step.time == null) {
            return target.call();
        }
        Time time = breaker.time;
        long until = time.nanos() + step.time.toNanos();
        Supplier<Duration> outer = REMAINING.get();
        REMAINING.set(() -> Duration.ofNanos(Math.max(0, until - time.nanos())));
        try {
            return target.call();
        } finally {
            REMAINING.set(outer);
        }
    }

    static Optional<Duration> remaining() {
        return Optional.ofNullable(REMAINING.get()).map(Supplier::get);
    }

    final void returned(T result) {
        value = result;
        error = null;
        try {
            badValue = hooks.fails(result);
        } catch (Throwable thrown) {
            abandon(thrown);
            return;
        }
        if (badValue) {
            failed(new FailedResultException(result), FAILURE, FINAL_FAILURE);
        } else if (permit != null
                && Native.check(Native.backend().breaker_lane_leave(breaker.handle, permit), breaker) == Native.OK) {
            step = Step.SUCCEEDED;
        } else {
            report(SUCCESS, null);
        }
    }

    final void threw(Throwable thrown) {
        forgetValue();
        try {
            error = thrown instanceof Exception ? (Exception) thrown : null;
            if (error == null || !isCancellation(error) && hooks.ignores(error)) {
                throw thrown;
            }
        } catch (Throwable neutral) {
            abandon(neutral);
            return;
        }
        if (isCancellation(error)) {
            report(CANCELLED, null);
        } else {
            failed(error, FAILURE, FINAL_FAILURE);
        }
    }

    final void timedOut(boolean runsOn) {
        forgetValue();
        int also = runsOn ? RUNS_ON : 0;
        failed(new CallTimeoutException(breaker.name(), step.time), TIMED_OUT | also, FINAL_TIMEOUT | also);
    }

    final void cancelled(Exception cause) {
        forgetValue();
        error = cause;
        report(cause instanceof TimeoutException ? CALLER_TIMED_OUT : CANCELLED, null);
    }

    private void failed(Exception cause, int retried, int notRetried) {
        error = cause;
        int outcome;
        Duration asked;
        try {
            outcome = step.has(Step.MAY_RETRY) && !hooks.retries(cause) ? notRetried : retried;
            asked = Permit.askedWait(cause);
        } catch (Throwable thrown) {
            abandon(thrown);
            return;
        }
        report(outcome, asked);
    }

    /** Ends the call with something that says nothing about the dependency. */
    final void abandon(Throwable cause) {
        forgetValue();
        error = cause instanceof Exception ? (Exception) cause : null;
        if (error == null) {
            escaping = cause;
        }
        report(IGNORED, null);
    }

    private void forgetValue() {
        value = null;
        badValue = false;
    }

    private void report(int outcome, Duration asked) {
        long[] entered = permit;
        permit = null;
        move(false, (out, next) -> entered == null
                ? Native.backend().breaker_call_report(handle, outcome, Native.millis(asked), next)
                : Native.backend().breaker_lane_report(breaker.handle, entered, flags(), outcome, Native.millis(asked),
                        out, next));
    }

    /** Has {@code wake} run when a wait ends early. Only the first time counts. */
    final void watch(Runnable wake) {
        if (wakeContext == 0) {
            wakeContext = Upcalls.add(nothing -> Visit.afterwards(ignored -> wake.run()));
            Native.check(Native.abi().breaker_call_watch(handle, Upcalls.BARE_CALLBACK, 0, wakeContext));
        }
    }

    final void resume() {
        move(true, (out, next) -> Native.abi().breaker_call_resume(handle, next));
    }

    private interface Move {
        int make(long[] out, long[] step);
    }

    private void move(boolean admits, Move move) {
        long[] out = {handle};
        long[] next = new long[Step.WORDS];
        Visit visit = new Visit(breaker, admits);
        try {
            Native.check(move.make(out, next), breaker);
            handle = out[0];
            step = Step.of(next);
            if (step.status == Status.REJECTED) {
                error = breaker.rejection(step);
            } else if (step.status == Status.TIMED_OUT && error == null) {
                error = new CallTimeoutException(breaker.name(), Duration.ZERO);
            }
            if (breaker.customState != null) {
                track(breaker.customState);
            }
        } finally {
            visit.end(error);
        }
    }

    private void track(StateLink link) {
        if (tracked) {
            link.tell(state -> {
                if (step.has(Step.COUNTED_SUCCESS)) {
                    state.trackRequestSuccess(token);
                } else if (step.has(Step.COUNTED_FAILURE)) {
                    state.trackRequestFailure(token, error);
                } else {
                    state.trackRequestIgnored(token);
                }
            });
        }
        tracked = step.has(Step.JUDGED);
        token = tracked ? link.ask(CustomState::trackRequestStart, null) : null;
        if (step.has(Step.FALLBACK)) {
            link.tell(state -> state.trackRequestFallback(error));
        }
    }

    private int flags() {
        return returning ? Step.RETURNING : fallback != null ? Step.FALLBACK : 0;
    }

    /** Gives back what is native, and so cancels a call that is not done. */
    final void free() {
        if (handle != 0) {
            if (wakeContext != 0) {
                Upcalls.remove(wakeContext);
            }
            Native.backend().breaker_call_free(handle);
            handle = 0;
        }
    }

    /** What the throwing forms end with. */
    final Object answer() throws Exception {
        if (escaping != null) {
            throw Call.<Exception>rethrow(escaping);
        }
        if (step.has(Step.FALLBACK)) {
            return fallback.apply(error);
        }
        if (error != null && !badValue) {
            throw error;
        }
        return value;
    }

    /** What the returning forms end with. */
    final Result<T> result() {
        if (escaping != null) {
            throw Call.<RuntimeException>rethrow(escaping);
        }
        return new Result<>(step.status, value, error, step.attempts);
    }

    /** Throws it as it is, whatever its type. */
    @SuppressWarnings("unchecked")
    static <E extends Throwable> E rethrow(Throwable thrown) throws E {
        throw (E) thrown;
    }
}
