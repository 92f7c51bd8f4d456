package libbreaker;

import java.util.Locale;

/** What opened a circuit. Later releases may add members. */
public enum Rule {
    FAILURE_RATE, FAILING_FOR, SLOW_CALL_RATE, CONSECUTIVE_FAILURES, FAILURE_COUNT, REOPEN_AFTER,
    OPEN_AT_CAPACITY, TRIP, FORCE_OPEN, CUSTOM_STATE, FLEET;

    /** The word that every other host uses, such as {@code failure_rate}. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
