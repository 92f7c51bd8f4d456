package libbreaker;

/** The failure that {@link BreakerBuilder#injectFailureRate} puts in place of the target, to rehearse trouble. */
public final class InjectedException extends BreakerException {
    private static final long serialVersionUID = 1;

    /** Makes one, as a fake must. */
    public InjectedException(String message) {
        super(message);
    }
}
