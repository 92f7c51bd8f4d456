package libbreaker;

/** A fixed set of listeners in one object. Override those that you need. */
public interface Monitor {
    /** An attempt succeeded after this many milliseconds. */
    default void logSuccess(double millis) {}

    /** An attempt failed after this many milliseconds. */
    default void logFailure(double millis) {}

    /** The circuit stopped being closed. A failed probe does not repeat this. */
    default void logOpened() {}

    /** The circuit closed. */
    default void logClosed() {}

    /** A fallback kept this error from the caller. It comes once the fallback has given its value. */
    default void logError(Exception error) {}
}
