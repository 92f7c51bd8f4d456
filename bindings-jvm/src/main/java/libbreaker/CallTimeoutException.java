package libbreaker;

/** An attempt passed its timeout, or the call its deadline. */
public final class CallTimeoutException extends BreakerException {
    private static final long serialVersionUID = 1;

    CallTimeoutException(String message) {
        super(message);
    }
}
