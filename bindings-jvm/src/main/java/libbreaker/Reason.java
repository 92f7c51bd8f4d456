package libbreaker;

import java.util.Locale;

/** Why a call was rejected. Later releases may add members. */
public enum Reason {
    OPEN, BULKHEAD, RATE_LIMIT, QUEUE_TIMEOUT, SHED, RAMP_UP;

    /** The word that every other host uses, such as {@code rate_limit}. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
