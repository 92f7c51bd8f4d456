package libbreaker.test;

import java.io.IOException;
import java.time.Duration;
import java.util.Optional;
import libbreaker.RetryAfter;

/** A dependency's failure, with the wait that it asked for or null. */
final class Busy extends IOException implements RetryAfter {
    private static final long serialVersionUID = 1;

    private final Duration wait;

    Busy(Duration wait) {
        this.wait = wait;
    }

    /** A target that fails. */
    static <T> T fail() throws Busy {
        throw new Busy(null);
    }

    @Override
    public Optional<Duration> retryAfter() {
        return Optional.ofNullable(wait);
    }
}
