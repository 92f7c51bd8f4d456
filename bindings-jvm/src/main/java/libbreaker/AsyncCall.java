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
import java.util.function.BooleanSupplier;

/** A call that never blocks. Stages, timers, wakes and the caller all reach it through {@link #post}. */
final class AsyncCall<T> extends Call<T> {
    private final Serial mailbox = new Serial();
    private final CompletableFuture<Object> future = new CompletableFuture<>();
    private final Callable<? extends CompletionStage<T>> target;
    /** The running attempt's stage, and a sign of its end that works for every kind of stage. */
    private CompletionStage<T> stage;
    private CompletableFuture<Void> stageEnded;
    private Future<?> timer;
    private volatile boolean over;

    private AsyncCall(Breaker breaker, Callable<? extends CompletionStage<T>> target, Fallback<?> fallback,
            boolean returning) {
        super(breaker, fallback, returning);
        this.target = Objects.requireNonNull(target, "target");
    }

    /** The future holds a {@link Result} if {@code returning}, and else the value. */
    @SuppressWarnings("unchecked")
    static <T, R> CompletableFuture<R> start(Breaker breaker, byte[] command, Duration timeout,
            Callable<? extends CompletionStage<T>> target, Fallback<?> fallback, boolean returning) {
        AsyncCall<T> call = new AsyncCall<>(breaker, target, fallback, returning);
        call.post(() -> true, () -> call.begin(command, timeout));
        if (!call.over) {
            call.future.whenComplete((value, cause) -> call.post(() -> true, () -> call.giveUp(cause)));
        }
        return (CompletableFuture<R>) call.future;
    }

    /** Makes a move, unless it no longer applies, and then does what the core says. */
    private void post(BooleanSupplier applies, Runnable move) {
        mailbox.run(() -> {
            if (over || !applies.getAsBoolean()) {
                return;
            }
            try {
                Time.cancel(timer);
                move.run();
                proceed();
            } catch (Throwable thrown) {
                over = true;
                free();
                future.completeExceptionally(thrown);
            }
        });
    }

    private void proceed() throws Exception {
        Step current = step;
        BooleanSupplier unchanged = () -> step == current;
        if (step.action == Step.DONE) {
            finish();
        } else if (step.action == Step.RUN) {
            if (step.time != null) {
                timer = breaker.time.later(() -> post(unchanged, this::expire), step.time);
            }
            attempt(unchanged);
        } else {
            watch(() -> breaker.time.soon(() -> post(() -> step.action != Step.RUN, this::resume)));
            if (Duration.ZERO.equals(step.time)) {
                post(unchanged, this::resume);
            } else if (step.time != null) {
                timer = breaker.time.later(() -> post(unchanged, this::resume), step.time);
            }
        }
    }

    private void attempt(BooleanSupplier unchanged) {
        CompletableFuture<Void> ended = new CompletableFuture<>();
        stageEnded = ended;
        BiConsumer<T, Throwable> end = (result, thrown) -> {
            ended.complete(null);
            post(unchanged, thrown == null ? () -> returned(result) : () -> threw(unwrap(thrown)));
        };
        try {
            stage = Objects.requireNonNull(invoke(target), "the target returned null in place of a CompletionStage");
            stage.whenComplete(end);
        } catch (Throwable thrown) {
            end.accept(null, thrown);
        }
    }

    private void expire() {
        stopTarget();
        timedOut(!stageEnded.isDone());
        if (step.overrun != null) {
            CompletableFuture<Void> ended = stageEnded;
            Future<?> limit = breaker.time.later(() -> ended.complete(null), step.overrun);
            ended.thenRun(() -> {
                Time.cancel(limit);
                Visit.read(breaker, () -> Native.check(Native.abi().breaker_overrun_end(breaker.handle), breaker));
            });
        }
    }

    private void giveUp(Throwable cause) {
        cancelled(cause instanceof Exception ? (Exception) cause : new CancellationException());
        stopTarget();
    }

    private void stopTarget() {
        try {
            if (stage instanceof Future) {
                ((Future<?>) stage).cancel(true);
            }
        } catch (UnsupportedOperationException minimalStage) {
            // It runs on.
        }
    }

    private void finish() throws Exception {
        over = true;
        free();
        Object answer = returning ? result() : answer();
        if (step.has(Step.FALLBACK) && answer instanceof CompletionStage) {
            ((CompletionStage<?>) answer).whenComplete((result, thrown) -> {
                if (thrown == null) {
                    future.complete(result);
                } else {
                    future.completeExceptionally(unwrap(thrown));
                }
            });
        } else {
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
