package libbreaker;

/** An option or a configuration was refused, and nothing of it was applied. */
public final class ConfigException extends BreakerException {
    private static final long serialVersionUID = 1;

    /** Makes one, as a fake must. */
    public ConfigException(String message) {
        super(message);
    }
}
