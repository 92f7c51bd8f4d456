package libbreaker;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executors;
import java.util.function.Function;
import java.util.function.Supplier;

/** The ways to run a call. Depend on this in place of {@link Breaker}, and a test can pass a fake. */
public interface Executor {
    /**
     * Runs the target on this thread, and returns its value or the breaker's default fallback's.
     *
     * @throws Exception the target's own, a {@link RejectedException} or a {@link CallTimeoutException}
     */
    <T> T execute(Callable<T> target) throws Exception;

    /** As {@link #execute(Callable)}, but the fallback answers a failure, a timeout or a rejection. */
    <T> T execute(Callable<T> target, Fallback<? extends T> fallback) throws Exception;

    /**
     * As {@link #execute(Callable)}, for a target that throws no checked exception.
     *
     * @throws CompletionException around a checked exception of the default fallback, or around an interrupt while the
     *     call waited, after which the thread's flag is set
     */
    default <T> T executeSupplier(Supplier<T> target) {
        Callable<T> callable = target::get;
        return unchecked(() -> execute(callable));
    }

    /** As {@link #executeSupplier(Supplier)}, but the fallback answers a failure, a timeout or a rejection. */
    default <T> T executeSupplier(Supplier<T> target, Function<? super Exception, ? extends T> fallback) {
        Callable<T> callable = target::get;
        return unchecked(() -> fallback == null ? execute(callable) : execute(callable, fallback::apply));
    }

    /** As {@link #executeSupplier(Supplier)}, for a target that returns nothing. */
    default void executeRunnable(Runnable target) {
        Callable<Object> callable = Executors.callable(target);
        unchecked(() -> execute(callable));
    }

    /** Returns how the call ended, and uses no fallback. After an interrupt the thread's flag is set. */
    <T> Result<T> tryExecute(Callable<T> target);

    /**
     * Starts the target, and never blocks. A timeout cancels the target's stage, and so does cancelling or otherwise
     * completing the returned future. With {@link BreakerBuilder#hedgeAfter}, several attempts may run at once.
     */
    <T> CompletableFuture<T> executeAsync(Callable<? extends CompletionStage<T>> target);

    /** As {@link #executeAsync(Callable)}, but the fallback answers a failure, a timeout or a rejection. */
    <T> CompletableFuture<T> executeAsync(
            Callable<? extends CompletionStage<T>> target, Fallback<? extends CompletionStage<T>> fallback);

    /** As {@link #executeAsync(Callable)}, but completes with how the call ended, and uses no fallback. */
    <T> CompletableFuture<Result<T>> tryExecuteAsync(Callable<? extends CompletionStage<T>> target);

    /** A view whose calls carry this label in events and metrics, and take its configured timeout and retries. */
    default Executor withCommand(String command) {
        return this;
    }

    /** A view whose attempts have this timeout. Zero or less has expired already, so the target does not run. */
    default Executor withTimeout(Duration timeout) {
        return this;
    }

    /**
     * A view whose calls have this many retries, in place of their command's or the breaker's. With 0 they are not
     * hedged either. A number that the option {@code retries} would refuse gives each call a {@link ConfigException}.
     */
    default Executor withRetries(int retries) {
        return this;
    }

    /** Calls the one public method of that name that takes these arguments. Finding none is not counted. */
    default Object executeMethod(Object target, String name, Object... arguments) throws Exception {
        return execute(Methods.bind(target, Methods.find(target, name, arguments), arguments));
    }

    /** The target, protected. */
    default <T> Callable<T> wrap(Callable<T> target) {
        return () -> execute(target);
    }

    /** The target, with each method of the interface protected. Those that return a stage run asynchronously. */
    default <I> I wrap(Class<I> type, I target) {
        return Methods.proxy(this, type, target);
    }

    private static <T> T unchecked(Callable<T> call) {
        try {
            return call.call();
        } catch (RuntimeException error) {
            throw error;
        } catch (Exception checked) {
            if (checked instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            throw new CompletionException(checked);
        }
    }
}
