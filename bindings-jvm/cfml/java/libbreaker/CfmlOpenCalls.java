package libbreaker;

import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Internal: the calls that a DefaultState's trackRequestStart() began and that have not ended, by number.
 *
 * <p>The collector never settles one, since its caller may drop the token and end the call with another.
 */
public final class CfmlOpenCalls {
    private final ConcurrentSkipListMap<Long, Permit> permits = new ConcurrentSkipListMap<>();
    private final AtomicLong last = new AtomicLong();

    public CfmlOpenCalls() {}

    /** Gives the call its number. */
    public long add(Permit permit) {
        permit.keep();
        long number = last.incrementAndGet();
        permits.put(number, permit);
        return number;
    }

    /** Null if that call has ended. */
    public Permit take(long number) {
        return permits.remove(number);
    }

    /** Null if there is none. */
    public Permit takeOldest() {
        Map.Entry<Long, Permit> oldest = permits.pollFirstEntry();
        return oldest == null ? null : oldest.getValue();
    }

    /** Ends, with no outcome, the calls that have begun so far. */
    public void ignoreAll() {
        Map<Long, Permit> begun = permits.headMap(last.get(), true);
        begun.values().forEach(Permit::ignore);
        begun.clear();
    }
}
