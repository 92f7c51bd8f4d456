package libbreaker;

import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/** The options that only Java can hold. Each may be null. They change only in a fresh copy, so a call sees one set. */
final class Hooks {
    static final Hooks NONE = new Hooks();

    Fallback<?> fallback;
    Predicate<? super Exception> ignore;
    Predicate<Object> failIf;
    Predicate<? super Exception> retryIf;
    java.util.concurrent.Executor executor;
    UnaryOperator<Runnable> context;

    Hooks with(Hooks later) {
        Hooks merged = new Hooks();
        merged.fallback = later.fallback != null ? later.fallback : fallback;
        merged.ignore = later.ignore != null ? later.ignore : ignore;
        merged.failIf = later.failIf != null ? later.failIf : failIf;
        merged.retryIf = later.retryIf != null ? later.retryIf : retryIf;
        merged.executor = later.executor != null ? later.executor : executor;
        merged.context = later.context != null ? later.context : context;
        return merged;
    }

    Hooks withFallback(Fallback<?> other) {
        Hooks copy = with(NONE);
        copy.fallback = other;
        return copy;
    }

    /** Those of an HTTP request. The caller is null if nobody waits for it. */
    Hooks forHttp(CallerThread caller) {
        Hooks copy = with(NONE);
        copy.ignore = ignore instanceof OutsideHttp ? null : ignore;
        copy.retryIf = retryIf instanceof OutsideHttp ? null : retryIf;
        copy.executor = caller != null ? caller : executor;
        return copy;
    }

    boolean ignores(Exception error) {
        return ignore != null && Errors.matches(error, ignore);
    }

    boolean fails(Object value) {
        return failIf != null && failIf.test(value);
    }

    boolean retries(Exception error) {
        return retryIf == null || Errors.matches(error, retryIf);
    }
}
