package libbreaker;

/**
 * Decides in place of the circuit. Timeouts, retries, the bulkhead and fallbacks work as before.
 *
 * <p>A call is rejected when {@link #isOpened} and not {@link #canPerformHealthCheck}. The breaker calls one method at
 * a time, and makes that check and {@link #trackRequestStart} as one step, so a state needs no lock of its own.
 * It may read its own breaker.
 */
public interface CustomState {
    boolean isClosed();

    boolean isOpened();

    /** Whether one call may pass although the state is open. */
    boolean canPerformHealthCheck();

    /** A line for people, which rejections carry. */
    String getSummary();

    void reset();

    /** Notes an attempt, and returns any token, which comes back with its outcome. */
    Object trackRequestStart();

    void trackRequestSuccess(Object token);

    /** The error is null if a {@link Permit} failed without one. */
    void trackRequestFailure(Object token, Exception error);

    void trackRequestFallback(Exception error);

    /** The attempt said nothing about the dependency. */
    default void trackRequestIgnored(Object token) {
        trackRequestSuccess(token);
    }
}
