package libbreaker;

import java.util.concurrent.Callable;
import java.util.function.Consumer;
import java.util.function.Function;

/** Internal: the Java half of Runner.cfc. Errors cross between the two as values, since throwing them across is slow. */
public final class CfmlRunner {
    private final Breaker breaker;
    private final Function<Object, Exception> attempt;
    private final Consumer<Object> fallback;
    /** Null unless the timer is 0. */
    private final CfmlZeroTimer zeroTimer;

    /** Both functions are given the call. The first returns the exception with which the target failed, or null. */
    public CfmlRunner(Breaker breaker, Function<Object, Exception> attempt, Consumer<Object> fallback,
            boolean hasNoTimer) {
        this.breaker = breaker;
        this.attempt = attempt;
        this.fallback = fallback;
        zeroTimer = hasNoTimer ? new CfmlZeroTimer(breaker) : null;
    }

    /** Returns the target's or the breaker's exception if the call ends with one. Others are thrown. */
    public Exception run(Object call, boolean hasFallback) throws Exception {
        return runThrough(breaker, call, hasFallback);
    }

    /** As {@link #run}, with the call's own retries. */
    public Exception runWithRetries(Object call, boolean hasFallback, double retries) throws Exception {
        return runThrough(new View(breaker, new Plan(null, null, retries)), call, hasFallback);
    }

    private Exception runThrough(Executor executor, Object call, boolean hasFallback) throws Exception {
        if (zeroTimer != null) {
            zeroTimer.await();
        }
        Steps steps = new Steps(call);
        try {
            executor.execute(steps, hasFallback ? steps : null);
            return null;
        } catch (RequestEnded ended) {
            throw (RuntimeException) ended.getCause();
        } catch (Exception error) {
            if (error == steps.failure || error instanceof BreakerException) {
                return error;
            }
            throw error;
        }
    }

    private final class Steps implements Callable<Object>, Fallback<Object> {
        private final Object call;
        Exception failure;

        Steps(Object call) {
            this.call = call;
        }

        @Override
        public Object call() throws Exception {
            try {
                failure = attempt.apply(call);
            } catch (RuntimeException uncatchable) {
                throw new RequestEnded(uncatchable);
            }
            if (failure != null) {
                throw failure;
            }
            return null;
        }

        @Override
        public Object apply(Exception error) {
            fallback.accept(call);
            return null;
        }
    }

    /**
     * Carries what CFML cannot catch, as from abort and location(). An {@link Error} leaves the call uncounted, with no
     * retry and no fallback.
     */
    private static final class RequestEnded extends Error {
        private static final long serialVersionUID = 1;

        RequestEnded(RuntimeException cause) {
            super(null, cause, false, false);
        }
    }
}
