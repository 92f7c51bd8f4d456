package libbreaker;

import java.util.Locale;

/** How a call ended. Later releases may add members. */
public enum Status {
    OK, FAILED, TIMED_OUT, CANCELLED, REJECTED;

    /** The word that every other host uses, such as {@code timed_out}. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
