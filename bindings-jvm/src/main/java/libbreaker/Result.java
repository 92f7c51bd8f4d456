package libbreaker;

import java.util.Objects;

/** How a call ended, from the forms that return in place of throwing. */
public final class Result<T> {
    private final Status status;
    private final T value;
    private final Exception error;
    private final int attempts;

    /** Makes a result, as a fake {@link Executor} must. */
    public Result(Status status, T value, Exception error, int attempts) {
        this.status = Objects.requireNonNull(status, "status");
        this.value = value;
        this.error = error;
        this.attempts = attempts;
    }

    /** Whether the status is {@link Status#OK}. */
    public boolean ok() {
        return status == Status.OK;
    }

    public Status status() {
        return status;
    }

    /** What the target returned, even if that was judged a failure, or else null. */
    public T value() {
        return value;
    }

    /** The target's own exception or a {@link BreakerException}; null if the call is {@link #ok}. */
    public Exception error() {
        return error;
    }

    /** How many attempts were started, hedges and injected failures among them. */
    public int attempts() {
        return attempts;
    }

    @Override
    public String toString() {
        return "Result[" + status + ", " + (ok() ? value : error) + ", attempts=" + attempts + "]";
    }
}
