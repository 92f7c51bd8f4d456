package libbreaker;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.OptionalLong;

/** A {@link Storage} for breakers of one process, and a model for your own. */
public final class MemoryStorage implements Storage {
    private final Deque<Long> failures = new ArrayDeque<>();

    /** Starts empty. */
    public MemoryStorage() {}

    @Override
    public synchronized void fail(long at) {
        failures.add(at);
    }

    @Override
    public synchronized void clear() {
        failures.clear();
    }

    /** Also forgets earlier failures, but for the latest, so that the storage does not grow without end. */
    @Override
    public synchronized long[] allSince(long at) {
        while (failures.size() > 1 && failures.getFirst() < at) {
            failures.removeFirst();
        }
        return failures.stream().mapToLong(Long::longValue).filter(time -> time >= at).toArray();
    }

    @Override
    public synchronized OptionalLong lastFailureTime() {
        return failures.stream().mapToLong(Long::longValue).max();
    }
}
