package libbreaker;

import java.time.Duration;
import java.util.Optional;

/** An exception that carries the wait that a dependency asked for. Retries and the open period respect it. */
public interface RetryAfter {
    /** How long to stay away, if that is known. */
    Optional<Duration> retryAfter();
}
