package libbreaker;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.OptionalLong;

/** A {@link Storage} for breakers of one process, and a model for your own. */
public final class MemoryStorage implements Storage {
    /** The largest {@code failure_count} that a storage allows. */
    private static final int KEPT = 100_000;

    private final Deque<Long> failures = new ArrayDeque<>();

    /** Starts empty. */
    public MemoryStorage() {}

    @Override
    public synchronized void fail(long at) {
        failures.add(at);
        if (failures.size() > KEPT) {
            failures.removeFirst();
        }
    }

    @Override
    public synchronized void clear() {
        failures.clear();
    }

    @Override
    public synchronized long[] allSince(long at) {
        return failures.stream().mapToLong(Long::longValue).filter(time -> time >= at).toArray();
    }

    @Override
    public synchronized OptionalLong lastFailureTime() {
        return failures.stream().mapToLong(Long::longValue).max();
    }
}
