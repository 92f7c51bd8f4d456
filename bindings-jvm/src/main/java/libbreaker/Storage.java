package libbreaker;

import java.util.OptionalLong;

/**
 * Keeps the failures of a {@code failureCount} breaker, so that they can outlive the process or be shared.
 *
 * <p>Times are Unix milliseconds. The methods run on callers' threads. What they throw becomes a
 * {@link Event.Kind#STORE_ERROR} event and never reaches a caller.
 */
public interface Storage {
    /** Adds a failure. */
    void fail(long at) throws Exception;

    /** Forgets every failure. */
    void clear() throws Exception;

    /** The times of the failures at or after this one, in any order. */
    long[] allSince(long at) throws Exception;

    /** The time of the latest failure, unless there is none. */
    OptionalLong lastFailureTime() throws Exception;
}
