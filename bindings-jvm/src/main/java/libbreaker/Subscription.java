package libbreaker;

/** A listener's place on a breaker or a registry. The listener stays until this is closed, kept or not. */
public interface Subscription extends AutoCloseable {
    /** Unsubscribes. An event that another thread is delivering may still arrive. */
    @Override
    void close();
}
