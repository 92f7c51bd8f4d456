package libbreaker;

import java.time.Duration;

/** An attempt passed its timeout, or the call its deadline. */
public final class CallTimeoutException extends BreakerException {
    private static final long serialVersionUID = 1;

    CallTimeoutException(String breaker, Duration allowed) {
        super("the call through breaker \"" + breaker + "\" timed out after " + Math.round(Native.millis(allowed))
                + "ms");
    }
}
