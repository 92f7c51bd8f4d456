package libbreaker;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeoutException;

/** One whole call. It turns what the target did into an outcome for the core, and the last step into an answer. */
abstract class Call<T> extends Task {
    final Hooks hooks;
    final boolean returning;
    /** Null if there is none. */
    private final Fallback<?> fallback;
    private final Plan plan;
    /** The probes that the call began inside, or null. Its target and fallback are inside them on any thread. */
    private final Probe around = Probe.current();

    Step step;
    /** That of the step's attempt, or null. */
    TimeLimit limit;
    /** Thrown to the caller in every form: an {@link Error}, or a misuse. */
    Throwable escaping;
    /** The clock's {@link Time#jumps} before the call last looked whether its wait was over. */
    long jumpsBefore;
    /** What the fast lane allowed the first attempt. */
    private long allowance;
    private T value;
    /** The reported error only stands for a value that {@code failIf} matched. */
    private boolean badValue;

    /** The fallback may be null. */
    Call(Breaker breaker, Hooks hooks, Plan plan, Fallback<?> own, boolean returning) {
        super(breaker);
        command = plan.command;
        this.plan = plan;
        this.returning = returning;
        this.hooks = hooks;
        fallback = returning ? null : own != null ? own : hooks.fallback;
    }

    /** Whether this error of a target is its caller's cancellation. */
    abstract boolean isCancellation(Exception thrown);

    /** What stands for this value if it is a failure, or else null. */
    FailedResultException failureOf(T result) {
        return hooks.fails(result) ? new FailedResultException(result) : null;
    }

    /** Whether this error of a target says nothing about the dependency. */
    boolean ignores(Exception error) {
        return hooks.ignores(error);
    }

    /** Whether the attempt is held up by its own caller, so that running out of time is no fault of the dependency. */
    boolean waitsForCaller() {
        return false;
    }

    /** {@code abilities} are the flags for what this form of call can do. */
    final void begin(int abilities) {
        if (plan.fitsLane() && enterLane()) {
            return;
        }
        describe(abilities).setText(command).setTime(plan.timeout)
                .setNumber(Layout.INPUT_PROBE, Probe.ticket(around, breaker));
        take(interpreter().drive(Header.INPUT_CALL));
    }

    private boolean enterLane() {
        allowance = breaker.lane().enter(this);
        if (permit == null) {
            return false;
        }
        Duration allowed = allowance == Lane.NEVER ? null : Duration.ofNanos(allowance);
        step = allowed == null && !wantsReceipts ? Step.ENTERED : Step.entered(allowed);
        if (wantsReceipts) {
            step.receipt = permit;
        }
        if (allowed != null) {
            limit = new TimeLimit(breaker.time, breaker.time.fromLibrary(permit[Lane.STARTED]), allowance);
        }
        return true;
    }

    /** Writes what the core must know of a call that is new to it. */
    private Buffer describe(int abilities) {
        int form = returning ? Header.FLAG_RETURNING : fallback != null ? Header.FLAG_FALLBACK : 0;
        int flags = form | abilities | (wantsReceipts ? Header.FLAG_BODY : 0);
        if (plan.retries != null) {
            flags |= Header.FLAG_RETRIES;
            interpreter().input().setNumber(Layout.INPUT_RETRIES, plan.retries);
        }
        return interpreter().input().set(Layout.INPUT_FLAGS, flags)
                .setNumber(Layout.INPUT_ALLOWED_MS, permit == null ? 0 : Native.millis(step.allowed));
    }

    final void resume() {
        jumpsBefore = breaker.time.jumps();
        take(interpreter().drive(Header.INPUT_RESUME));
    }

    private void report(int outcome, Duration retryAfter) {
        Buffer input = permit != null ? describe(0) : interpreter().input();
        input.setNumber(Layout.INPUT_PAUSE_MS, limit == null ? 0 : limit.longestPause());
        int kind = permit != null ? Header.INPUT_ADOPT : Header.INPUT_REPORT;
        take(interpreter().report(kind, step.attempt, outcome, retryAfter));
    }

    private void take(Step next) {
        step = next;
        limit = next.runs() && next.left != null ? new TimeLimit(breaker.time, next.left) : null;
    }

    /** Calls the target, which can ask how long it has. */
    final <R> R invoke(Callable<R> target) throws Exception {
        Probe probe = step.probe > 0 ? new Probe(breaker, step.probe, around) : around;
        return probe == null ? invokeLimited(target) : probe.call(() -> invokeLimited(target));
    }

    private <R> R invokeLimited(Callable<R> target) throws Exception {
        return limit == null ? target.call() : limit.call(target);
    }

    /** Ends an attempt with its injected trouble, in place of the target. */
    final void inject() {
        if (step.injectedMessage != null) {
            threw(new InjectedException(step.injectedMessage));
        } else {
            timedOut(false);
        }
    }

    final void returned(T result) {
        setEnding(result, null);
        try {
            reported = failureOf(result);
        } catch (Throwable thrown) {
            endNeutrally(thrown);
            return;
        }
        badValue = reported != null;
        if (badValue) {
            failed();
        } else if (permit != null && breaker.lane().leave(this, allowance)) {
            step = Step.SUCCEEDED;
        } else {
            report(Header.OUTCOME_SUCCESS, null);
        }
    }

    final void threw(Throwable thrown) {
        Exception error = thrown instanceof Exception ? (Exception) thrown : null;
        boolean cancelled = error != null && isCancellation(error);
        try {
            if (error == null || !cancelled && ignores(error)) {
                throw thrown;
            }
        } catch (Throwable neutral) {
            endNeutrally(neutral);
            return;
        }
        setEnding(null, error);
        if (cancelled) {
            report(Header.OUTCOME_CANCELLED, null);
        } else {
            failed();
        }
    }

    final void timedOut(boolean runsOn) {
        setEnding(null, breaker.timeoutError(step.allowed));
        if (waitsForCaller()) {
            // The core hears of no timeout, and so does not stop the attempt.
            cancelAttempt(step.attempt);
            failed(Header.OUTCOME_REFUSED, Header.OUTCOME_FINAL_REFUSAL);
            return;
        }
        int also = runsOn ? Header.OUTCOME_RUNS_ON : 0;
        failed(Header.OUTCOME_TIMED_OUT | also, Header.OUTCOME_FINAL_TIMEOUT | also);
    }

    final void cancelled(Exception cause) {
        setEnding(null, cause);
        int outcome = cause instanceof TimeoutException ? Header.OUTCOME_CALLER_TIMED_OUT : Header.OUTCOME_CANCELLED;
        report(waitsForCaller() ? Header.OUTCOME_IGNORED : outcome, null);
    }

    private void failed() {
        failed(Errors.outcome(reported, breaker, true), Errors.outcome(reported, breaker, false));
    }

    private void failed(int retried, int notRetried) {
        if (permit != null && hooks.retryIf != null) {
            // retryIf is asked only if a retry is possible, which the lane cannot say.
            describe(0);
            step = interpreter().drive(Header.INPUT_ADOPT_RUNNING);
        }
        int outcome;
        Duration asked;
        try {
            outcome = step.mayRetry() && !hooks.retries(reported) ? notRetried : retried;
            asked = Errors.askedWait(reported);
        } catch (Throwable thrown) {
            endNeutrally(thrown);
            return;
        }
        report(outcome, asked);
    }

    /** Ends the call with something that says nothing about the dependency. */
    final void endNeutrally(Throwable cause) {
        setEnding(null, cause instanceof Exception ? (Exception) cause : null);
        if (reported == null) {
            escaping = cause;
        }
        report(Header.OUTCOME_IGNORED, null);
    }

    private void setEnding(T result, Exception error) {
        value = result;
        reported = error;
        badValue = false;
    }

    /** What the throwing forms end with. */
    final Object answer() throws Exception {
        if (escaping != null) {
            throw Call.<Exception>rethrow(escaping);
        }
        if (step.fallsBack()) {
            return around == null ? fallback.apply(step.error) : around.call(() -> fallback.apply(step.error));
        }
        if (step.error != null && !(badValue && step.error == reported)) {
            throw step.error;
        }
        return value;
    }

    /** Comes once the caller is sure to get a value, which for a fallback hides an error. */
    final void answered() {
        if (step.logsError()) {
            breaker.extensions.tellMonitor(Header.MONITOR_METHOD_LOG_ERROR, 0, step.error);
        }
    }

    /** What the returning forms end with. */
    final Result<T> result() {
        if (escaping != null) {
            throw Call.<RuntimeException>rethrow(escaping);
        }
        return new Result<>(step.status(), value, step.error, step.attempt);
    }

    /** Throws it as it is, whatever its type. */
    @SuppressWarnings("unchecked")
    static <E extends Throwable> E rethrow(Throwable thrown) throws E {
        throw (E) thrown;
    }
}
