package libbreaker;

/** An attempt passed its timeout, or the call its deadline. */
public final class CallTimeoutException extends BreakerException {
    private static final long serialVersionUID = 1;

    /** Makes one, as a fake must. */
    public CallTimeoutException(String message) {
        super(message);
    }
}
