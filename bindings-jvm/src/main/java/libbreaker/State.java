package libbreaker;

import java.util.Locale;

/** What a circuit does with a new call. Later releases may add members. */
public enum State {
    CLOSED, OPEN, HALF_OPEN;

    /** The word that every other host uses, such as {@code half_open}. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
