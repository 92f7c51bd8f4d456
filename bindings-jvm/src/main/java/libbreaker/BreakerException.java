package libbreaker;

/** The base of every exception that this library makes. A target's own exception is never wrapped in one. */
public class BreakerException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** Makes one, as a fake must. */
    public BreakerException(String message) {
        super(message);
    }
}
