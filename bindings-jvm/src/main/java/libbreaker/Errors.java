package libbreaker;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import java.util.function.Predicate;

/** Reads a target's error, through the wrappers that futures put around it. */
final class Errors {
    /** Causes can form a circle. */
    private static final int MOST_WRAPPERS = 32;

    /** CFML, whose errors share a few classes, puts its own here. */
    static volatile Function<Exception, String> typeOf = error -> error.getClass().getName();

    private Errors() {}

    /** The type of the error inside all wrappers, with its NUL. */
    static byte[] typeName(Exception error) {
        Exception layer = error;
        for (int depth = 0; depth < MOST_WRAPPERS && wrappedBy(layer) != null; depth++) {
            layer = wrappedBy(layer);
        }
        String own = layer instanceof FailedResultException ? ((FailedResultException) layer).type : null;
        return ((own != null ? own : typeOf.apply(layer)) + '\0').getBytes(StandardCharsets.UTF_8);
    }

    /** Whether the error, or anything that it only wraps, passes the test. */
    static boolean matches(Exception error, Predicate<? super Exception> test) {
        Exception layer = error;
        for (int depth = 0; layer != null && depth <= MOST_WRAPPERS; depth++, layer = wrappedBy(layer)) {
            if (test.test(layer)) {
                return true;
            }
        }
        return false;
    }

    /** The wait that the error asks for. Either may be null. */
    static Duration askedWait(Exception error) {
        if (error instanceof FailedResultException) {
            return ((FailedResultException) error).askedWait;
        }
        RetryAfter asking = find(error, RetryAfter.class);
        return asking == null ? null : asking.retryAfter().orElse(null);
    }

    /** The outcome of an attempt on this breaker that failed with this error, which may be null. */
    static int outcome(Exception error, Breaker breaker, boolean retry) {
        RejectedException rejection = find(error, RejectedException.class);
        if (rejection == null) {
            return retry ? Header.OUTCOME_FAILURE : Header.OUTCOME_FINAL_FAILURE;
        }
        int own = rejection.isFromCircuitOf(breaker) ? Header.OUTCOME_OWN_CIRCUIT : 0;
        return (retry ? Header.OUTCOME_REFUSED : Header.OUTCOME_FINAL_REFUSAL) | own;
    }

    private static <E> E find(Exception error, Class<E> type) {
        Exception layer = error;
        for (int depth = 0; layer != null && depth <= MOST_WRAPPERS; depth++, layer = wrappedBy(layer)) {
            if (type.isInstance(layer)) {
                return type.cast(layer);
            }
        }
        return null;
    }

    private static Exception wrappedBy(Exception error) {
        boolean wraps = error instanceof ExecutionException || error instanceof CompletionException;
        Throwable cause = wraps ? error.getCause() : null;
        return cause instanceof Exception ? (Exception) cause : null;
    }
}
