package libbreaker;

import java.util.concurrent.atomic.AtomicReferenceArray;

/** Objects that are costly to make, kept for the next user. Not by thread, as virtual threads come and go. */
final class Spares<T> {
    private static final int SIZE = 256;
    /** Threads start to look this far apart, so that each mostly has a cache line to itself. */
    private static final int SPACING = 16;

    private final AtomicReferenceArray<T> places = new AtomicReferenceArray<>(SIZE);

    /** Null if there is none. */
    T take() {
        int first = firstPlace();
        for (int place = first; place < first + SIZE; place++) {
            T spare = places.getPlain(place % SIZE) == null ? null : places.getAndSet(place % SIZE, null);
            if (spare != null) {
                return spare;
            }
        }
        return null;
    }

    /** When there is no room, or two threads pick one place, an object is left to the collector. */
    void keep(T spare) {
        int first = firstPlace();
        for (int place = first; place < first + SIZE; place++) {
            if (places.getPlain(place % SIZE) == null) {
                places.setRelease(place % SIZE, spare);
                return;
            }
        }
    }

    private static int firstPlace() {
        return (int) Thread.currentThread().getId() * SPACING & SIZE - 1;
    }
}
