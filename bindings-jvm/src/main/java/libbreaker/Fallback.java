package libbreaker;

/** Answers a call that failed, timed out or was rejected. */
@FunctionalInterface
public interface Fallback<T> {
    /** Returns the caller's value, which may be null. What this throws reaches the caller and is not counted. */
    T apply(Exception error) throws Exception;
}
