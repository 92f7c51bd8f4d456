package libbreaker;

import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;

/** A breaker with a command, a timeout or retries for its calls. */
final class View implements Executor {
    private final Breaker breaker;
    private final Plan plan;

    View(Breaker breaker, Plan plan) {
        this.breaker = breaker;
        this.plan = plan;
    }

    @Override
    public <T> T execute(Callable<T> target) throws Exception {
        return execute(target, null);
    }

    @Override
    public <T> T execute(Callable<T> target, Fallback<? extends T> fallback) throws Exception {
        return SyncCall.execute(breaker, plan, target, fallback);
    }

    @Override
    public <T> Result<T> tryExecute(Callable<T> target) {
        return SyncCall.tryExecute(breaker, plan, target);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(Callable<? extends CompletionStage<T>> target) {
        return executeAsync(target, null);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(
            Callable<? extends CompletionStage<T>> target, Fallback<? extends CompletionStage<T>> fallback) {
        return AsyncCall.start(breaker, plan, target, fallback, false);
    }

    @Override
    public <T> CompletableFuture<Result<T>> tryExecuteAsync(Callable<? extends CompletionStage<T>> target) {
        return AsyncCall.start(breaker, plan, target, null, true);
    }

    @Override
    public Executor withCommand(String name) {
        return new View(breaker, new Plan(name == null ? null : Native.utf8(name), plan.timeout, plan.retries));
    }

    @Override
    public Executor withTimeout(Duration time) {
        return new View(breaker, new Plan(plan.command, time, plan.retries));
    }

    @Override
    public Executor withRetries(int retries) {
        return new View(breaker, new Plan(plan.command, plan.timeout, (double) retries));
    }
}
