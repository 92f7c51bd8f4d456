package libbreaker;

import java.time.Duration;

/** A rejection for {@link Reason#OPEN}. Its cause is the failure that opened the circuit, if this breaker saw one. */
public final class CircuitOpenException extends RejectedException {
    private static final long serialVersionUID = 1;

    /** Makes a rejection, as a fake {@link Executor} must. The wait may be null. */
    public CircuitOpenException(String message, Duration retryAfter, String summary) {
        super(message, Reason.OPEN, retryAfter, summary);
    }
}
