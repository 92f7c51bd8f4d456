package libbreaker;

/** Stands for a returned value that {@link BreakerBuilder#failIf} judged a failure. */
public final class FailedResultException extends BreakerException {
    private static final long serialVersionUID = 1;

    private final transient Object value;

    /** Makes one, as a fake must. */
    public FailedResultException(Object value) {
        super("the target returned a value that failIf matches");
        this.value = value;
    }

    /** What the target returned. */
    public Object value() {
        return value;
    }
}
