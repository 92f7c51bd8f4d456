package libbreaker;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;

/** The breaker refused a call, and the target did not run. */
public class RejectedException extends BreakerException implements RetryAfter {
    private static final long serialVersionUID = 1;

    private final Reason reason;
    private final Duration retryAfter;
    private final String summary;
    /** The handle of the breaker whose open circuit made this, or 0. Only ever compared. */
    private transient long circuit;

    /** Makes a rejection, as a fake {@link Executor} must. The wait may be null. */
    public RejectedException(String message, Reason reason, Duration retryAfter, String summary) {
        super(message);
        this.reason = Objects.requireNonNull(reason, "reason");
        this.retryAfter = retryAfter;
        this.summary = Objects.requireNonNull(summary, "summary");
    }

    static RejectedException of(Breaker breaker, String message, Reason reason, Duration retryAfter, String summary) {
        if (reason != Reason.OPEN) {
            return new RejectedException(message, reason, retryAfter, summary);
        }
        RejectedException open = new CircuitOpenException(message, retryAfter, summary);
        open.circuit = breaker.handle;
        Exception cause = breaker.cause;
        if (cause != null) {
            open.initCause(cause);
        }
        return open;
    }

    boolean isFromCircuitOf(Breaker breaker) {
        return circuit == breaker.handle;
    }

    /** Which limit refused the call. */
    public Reason reason() {
        return reason;
    }

    @Override
    public Optional<Duration> retryAfter() {
        return Optional.ofNullable(retryAfter);
    }

    /** The breaker's {@linkplain Breaker#summary summary} when it refused. */
    public String summary() {
        return summary;
    }

    /** Records nothing: a stack trace would cost an open circuit several times what the rejection does. */
    @Override
    public Throwable fillInStackTrace() {
        return this;
    }
}
