package libbreaker;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import libbreaker.Mailbox.Place;

/** A call that never blocks. Stages, timers, wake-ups and the caller all reach it through its mailbox. */
abstract class AsyncCall<T> extends Call<T> {
    private final Mailbox mailbox = new Mailbox(this, hooks.executor);
    private final CompletableFuture<Object> future = new CompletableFuture<>();
    /** The attempt that was started last, or null. */
    private AsyncAttempt latest;
    /** Null until the core says that attempts may run side by side. */
    private Hedging hedging;
    /** Ends a wait. */
    private Future<?> timer;
    /** Gives back the permit of a call that is collected on the fast lane, where the core has no task to abandon. */
    private Permit ifDropped;

    AsyncCall(Breaker breaker, Hooks hooks, Plan plan, Fallback<?> fallback, boolean returning) {
        super(breaker, hooks, plan, fallback, returning);
    }

    /** Starts the step's attempt. */
    abstract CompletionStage<T> target() throws Exception;

    /** The future holds a {@link Result} if {@code returning}, and else the value. */
    @SuppressWarnings("unchecked")
    static <T, R> CompletableFuture<R> start(Breaker breaker, Plan plan,
            Callable<? extends CompletionStage<T>> target, Fallback<?> fallback, boolean returning) {
        Objects.requireNonNull(target, "target");
        return (CompletableFuture<R>) new AsyncCall<T>(breaker, breaker.hooks, plan, fallback, returning) {
            @Override
            CompletionStage<T> target() throws Exception {
                return target.call();
            }
        }.start(Header.FLAG_HEDGES);
    }

    final CompletableFuture<Object> start(int abilities) {
        try {
            mailbox.post(Place.CALLER, () -> {
                mailbox.captureContext(hooks.context);
                begin(abilities);
                proceed();
            });
        } catch (Throwable thrown) {
            complete(null, thrown);
        }
        if (!future.isDone()) {
            future.whenComplete((value, cause) -> mailbox.post(Place.STAGE, () -> giveUp(cause)));
        }
        return future;
    }

    @Override
    void work() {
        mailbox.work();
    }

    /** Gives the core an input that is about the whole call. */
    private void advance(Runnable input) {
        Time.cancel(timer);
        timer = null;
        input.run();
        proceed();
    }

    private void proceed() {
        noteIfOffLane();
        if (hedging == null && step.resumeAfter != null) {
            hedging = new Hedging(breaker.time, mailbox, this::hedge);
        }
        if (hedging != null) {
            hedging.resumeAfter(step.resumeAfter);
        }
        if (step.isInjected()) {
            advance(this::inject);
        } else if (step.runs()) {
            if (find(step.attempt) == null) {
                startAttempt();
            }
        } else if (step.waits()) {
            pause();
        } else if (step.fallsBack()) {
            mailbox.thenMayBlock(this::finish);
        } else {
            mailbox.thenComplete(this::finish);
        }
    }

    private void noteIfOffLane() {
        if (ifDropped != null && permit == null) {
            ifDropped.keep();
            ifDropped = null;
        }
    }

    private void pause() {
        Place place = mailbox.afterWait();
        boolean mayBlock = place == Place.WORKER;
        Runnable lookAgain = () -> mailbox.post(place, this::lookAgain);
        Duration nap = breaker.time.nap(step.left);
        if (nap != null && !nap.isZero()) {
            timer = breaker.time.later(lookAgain, mayBlock, nap);
        }
        // A wake-up before the first watch is lost, so the call then looks again at once.
        if (interpreter().watch(() -> breaker.time.soon(lookAgain, mayBlock)) || Duration.ZERO.equals(nap)
                || breaker.time.jumps() != jumpsBefore) {
            lookAgain.run();
        }
    }

    /** It moves to the executor first, so that the time spent in that queue is not held against the attempt. */
    private void lookAgain() {
        if (step.waits()) {
            mailbox.thenMayBlock(() -> advance(this::resume));
        }
    }

    private void hedge() {
        if (step.runs() && !future.isDone()) {
            advance(this::resume);
        }
    }

    private void startAttempt() {
        AsyncAttempt attempt = new AsyncAttempt(step, limit);
        latest = attempt;
        if (hedging != null) {
            hedging.add(attempt);
        }
        if (step.left != null) {
            Runnable expire = () -> mailbox.post(Place.TIMEOUTS, () -> expired(attempt));
            attempt.timer = breaker.time.later(expire, false, step.left);
        }
        mailbox.thenMayBlock(this::runTarget);
    }

    private void runTarget() {
        if (future.isDone()) {
            // The caller has given up, and that move is still to come.
            return;
        }
        AsyncAttempt attempt = latest;
        CompletionStage<T> stage;
        try {
            stage = Objects.requireNonNull(invoke(this::target),
                    "the target returned null in place of a CompletionStage");
        } catch (Throwable thrown) {
            postEnd(attempt, null, thrown);
            return;
        }
        attempt.stage = stage;
        // A stage that is complete calls back at once, and would swallow an overflow.
        Stack.requireSome();
        stage.whenComplete((result, thrown) -> postEnd(attempt, result, thrown));
        // A timer would hold on to the call.
        if (permit != null && attempt.timer == null && !attempt.ended.isDone()) {
            ifDropped = Permit.copyOf(this);
        }
    }

    private void postEnd(AsyncAttempt attempt, T result, Throwable thrown) {
        attempt.ended.complete(null);
        mailbox.post(Place.STAGE, () -> ended(attempt, result, thrown));
    }

    private void ended(AsyncAttempt attempt, T result, Throwable thrown) {
        if (attempt.counts()) {
            turnTo(attempt);
            if (thrown == null) {
                returned(result);
            } else {
                threw(unwrap(thrown));
            }
            proceed();
        }
    }

    private void expired(AsyncAttempt attempt) {
        if (attempt.counts()) {
            turnTo(attempt);
            timedOut(!attempt.ended.isDone());
            proceed();
        }
    }

    /** Makes this the attempt that the next report is about. */
    private void turnTo(AsyncAttempt attempt) {
        attempt.close();
        step = attempt.step;
        limit = attempt.limit;
    }

    private void giveUp(Throwable cause) {
        if (!step.isLast()) {
            // The core judges a cancellation by the oldest attempt.
            AsyncAttempt oldest = hedging == null ? null : hedging.oldest();
            if (oldest != null) {
                turnTo(oldest);
            }
            Exception reason = cause instanceof Exception ? (Exception) cause : new CancellationException();
            advance(() -> cancelled(reason));
        }
    }

    /** Null if no target has been run under this number, as when the attempt's trouble is injected. */
    private AsyncAttempt find(int number) {
        if (hedging != null) {
            return hedging.find(number);
        }
        return latest != null && latest.step.attempt == number ? latest : null;
    }

    @Override
    void cancelAttempt(int number) {
        AsyncAttempt attempt = find(number);
        if (attempt != null) {
            attempt.cancel();
        }
    }

    @Override
    void holdSlot(int number, Runnable release, Duration longest) {
        find(number).holdSlot(breaker.time, release, longest);
    }

    @Override
    void brokeDown(Throwable cause) {
        noteIfOffLane();
        Time.cancel(timer);
        if (hedging != null) {
            hedging.cancelAll();
        } else if (latest != null) {
            latest.cancel();
        }
        complete(null, cause);
    }

    private void finish() {
        Object answer;
        try {
            answer = returning ? result() : answer();
        } catch (Throwable thrown) {
            complete(null, thrown);
            return;
        }
        if (step.fallsBack() && answer instanceof CompletionStage) {
            Stack.requireSome();
            ((CompletionStage<?>) answer).whenComplete((result, thrown) ->
                    mailbox.post(Place.STAGE, () -> complete(result, thrown == null ? null : unwrap(thrown))));
        } else {
            complete(answer, null);
        }
    }

    /** Comes when the core is done with the call, also if the caller has completed the future before that. */
    void complete(Object answer, Throwable thrown) {
        if (thrown != null) {
            future.completeExceptionally(thrown);
        } else {
            answered();
            future.complete(answer);
        }
    }

    static Throwable unwrap(Throwable thrown) {
        return thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
    }

    /** A stage that someone else cancelled has failed. The caller's own cancelling comes through {@link #giveUp}. */
    @Override
    boolean isCancellation(Exception thrown) {
        return thrown instanceof InterruptedException;
    }
}
