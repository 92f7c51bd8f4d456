package libbreaker;

import java.util.Locale;

/** How far a breaker acts on what it sees. Later releases may add members. */
public enum Mode {
    ENFORCE, DRY_RUN, FORCE_OPEN, FORCE_CLOSED, DISABLED;

    /** The word that every other host uses, such as {@code dry_run}. */
    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
