package libbreaker;

import java.time.Duration;

/** Stands for a returned value that {@link BreakerBuilder#failIf} judged a failure, or a failed HTTP response. */
public final class FailedResultException extends BreakerException {
    private static final long serialVersionUID = 1;

    /** What a fleet shows in place of this class's name, or null. */
    final String type;
    /** The wait that the value asks for, or null. */
    final Duration askedWait;
    private final transient Object value;

    /** Makes one, as a fake must. */
    public FailedResultException(Object value) {
        this("the target returned a value that failIf matches", value, null, null);
    }

    FailedResultException(String message, Object value, String type, Duration askedWait) {
        super(message);
        this.value = value;
        this.type = type;
        this.askedWait = askedWait;
    }

    /** What the target returned. */
    public Object value() {
        return value;
    }
}
