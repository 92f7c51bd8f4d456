package libbreaker;

import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.function.BiConsumer;
import libbreaker.Mailbox.Place;

/** A call that never blocks. Stages, timers, wake-ups and the caller all reach it through its mailbox. */
final class AsyncCall<T> extends Call<T> {
    private final Mailbox mailbox = new Mailbox(this, hooks.executor);
    private final CompletableFuture<Object> future = new CompletableFuture<>();
    private final Callable<? extends CompletionStage<T>> target;
    /** The running attempt's stage, and a sign of its end that works for every kind of stage. */
    private CompletionStage<T> stage;
    private CompletableFuture<Void> stageEnded;
    private Future<?> timer;

    private AsyncCall(Breaker breaker, byte[] command, Duration timeout, Callable<? extends CompletionStage<T>> target,
            Fallback<?> fallback, boolean returning) {
        super(breaker, command, timeout, fallback, returning);
        this.target = Objects.requireNonNull(target, "target");
    }

    /** The future holds a {@link Result} if {@code returning}, and else the value. */
    @SuppressWarnings("unchecked")
    static <T, R> CompletableFuture<R> start(Breaker breaker, byte[] command, Duration timeout,
            Callable<? extends CompletionStage<T>> target, Fallback<?> fallback, boolean returning) {
        AsyncCall<T> call = new AsyncCall<>(breaker, command, timeout, target, fallback, returning);
        try {
            call.mailbox.post(Place.CALLER, call::start);
        } catch (Throwable thrown) {
            call.future.completeExceptionally(thrown);
        }
        if (!call.future.isDone()) {
            call.future.whenComplete((value, cause) -> call.mailbox.post(Place.STAGE, () -> call.giveUp(cause)));
        }
        return (CompletableFuture<R>) call.future;
    }

    @Override
    void work() {
        mailbox.work();
    }

    private void start() {
        mailbox.captureContext(hooks.context);
        begin();
        proceed();
    }

    /** Gives the core an input, unless the call has moved on from the step that it belongs to. */
    private void advance(Step from, Runnable input) {
        if (step == from) {
            Time.cancel(timer);
            timer = null;
            input.run();
            proceed();
        }
    }

    private void proceed() {
        Step current = step;
        if (current.runs()) {
            if (current.left != null) {
                Runnable expire = () -> advance(current, () -> timedOut(!stageEnded.isDone()));
                timer = breaker.time.later(() -> mailbox.post(Place.TIMEOUTS, expire), false, current.left);
            }
            mailbox.thenMayBlock(this::attempt);
        } else if (current.waits()) {
            pause();
        } else if (current.fallsBack()) {
            mailbox.thenMayBlock(this::finish);
        } else {
            mailbox.thenComplete(this::finish);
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
        if (interpreter().watch(() -> breaker.time.soon(lookAgain, mayBlock)) || Duration.ZERO.equals(nap)) {
            lookAgain.run();
        }
    }

    /** It moves to the executor first, so that the time spent in that queue is not held against the attempt. */
    private void lookAgain() {
        if (step.waits()) {
            mailbox.thenMayBlock(() -> advance(step, this::resume));
        }
    }

    private void attempt() {
        Step current = step;
        CompletableFuture<Void> ended = new CompletableFuture<>();
        stageEnded = ended;
        BiConsumer<T, Throwable> end = (result, thrown) -> {
            Runnable report = thrown == null ? () -> returned(result) : () -> threw(unwrap(thrown));
            ended.complete(null);
            mailbox.post(Place.STAGE, () -> advance(current, report));
        };
        if (future.isDone()) {
            // The caller has given up, and that move is still to come.
            return;
        }
        try {
            stage = Objects.requireNonNull(invoke(target), "the target returned null in place of a CompletionStage");
        } catch (Throwable thrown) {
            end.accept(null, thrown);
            return;
        }
        // A stage that is complete calls back at once, and would swallow an overflow.
        Stack.requireSome();
        stage.whenComplete(end);
    }

    private void giveUp(Throwable cause) {
        if (!step.isLast()) {
            Exception reason = cause instanceof Exception ? (Exception) cause : new CancellationException();
            advance(step, () -> cancelled(reason));
        }
    }

    @Override
    void cancelAttempt() {
        try {
            if (stage instanceof Future) {
                ((Future<?>) stage).cancel(true);
            }
        } catch (RuntimeException cannotBeCancelled) {
            // It runs on, as a minimal stage does.
        }
    }

    @Override
    void holdSlot(Runnable release, Duration limit) {
        CompletableFuture<Void> ended = stageEnded;
        Future<?> expiry = ended.isDone() ? null : breaker.time.later(release, false, limit);
        ended.thenRun(() -> {
            release.run();
            Time.cancel(expiry);
        });
    }

    @Override
    void brokeDown(Throwable cause) {
        Time.cancel(timer);
        cancelAttempt();
        future.completeExceptionally(cause);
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

    private void complete(Object answer, Throwable thrown) {
        if (thrown != null) {
            future.completeExceptionally(thrown);
        } else {
            answered();
            future.complete(answer);
        }
    }

    private static Throwable unwrap(Throwable thrown) {
        return thrown instanceof CompletionException && thrown.getCause() != null ? thrown.getCause() : thrown;
    }

    /** A stage that someone else cancelled has failed. The caller's own cancelling comes through {@link #giveUp}. */
    @Override
    boolean isCancellation(Exception thrown) {
        return thrown instanceof InterruptedException;
    }
}
