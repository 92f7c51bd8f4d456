package libbreaker;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** A breaker with a command or a timeout for its calls. */
final class View implements Executor {
    private final Breaker breaker;
    private final byte[] command;
    private final Duration timeout;

    View(Breaker breaker, byte[] command, Duration timeout) {
        this.breaker = breaker;
        this.command = command;
        this.timeout = timeout;
    }

    @Override
    public <T> T execute(Callable<T> target) throws Exception {
        return execute(target, null);
    }

    @Override
    public <T> T execute(Callable<T> target, Fallback<? extends T> fallback) throws Exception {
        return SyncCall.execute(breaker, command, timeout, target, fallback);
    }

    @Override
    public <T> Result<T> tryExecute(Callable<T> target) {
        return SyncCall.tryExecute(breaker, command, timeout, target);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(Callable<? extends CompletionStage<T>> target) {
        return executeAsync(target, null);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(
            Callable<? extends CompletionStage<T>> target, Fallback<? extends CompletionStage<T>> fallback) {
        return AsyncCall.start(breaker, command, timeout, target, fallback, false);
    }

    @Override
    public <T> CompletableFuture<Result<T>> tryExecuteAsync(Callable<? extends CompletionStage<T>> target) {
        return AsyncCall.start(breaker, command, timeout, target, null, true);
    }

    @Override
    public Executor withCommand(String name) {
        return new View(breaker, name == null ? null : Native.utf8(name), timeout);
    }

    @Override
    public Executor withTimeout(Duration time) {
        return new View(breaker, command, time);
    }
}
