package libbreaker;

import java.time.Duration;

/** A rejection for {@link Reason#OPEN}. */
public final class CircuitOpenException extends RejectedException {
    private static final long serialVersionUID = 1;

    CircuitOpenException(String message, Duration retryAfter, String summary) {
        super(message, Reason.OPEN, retryAfter, summary);
    }
}
