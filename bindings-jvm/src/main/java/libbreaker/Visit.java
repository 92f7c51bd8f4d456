package libbreaker;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * One trip to the core. What the core calls back about meanwhile is put off until the trip is over, when the error that
 * belongs in its events is known, a custom state's lock is free, and no native frame pins the thread.
 */
final class Visit {
    private static final ThreadLocal<Visit[]> CURRENT = ThreadLocal.withInitial(() -> new Visit[1]);

    private final Visit[] current = CURRENT.get();
    private final Visit outer = current[0];
    private final StateLink state;
    private List<Consumer<Exception>> postponed = List.of();

    /** Must be followed by {@link #end}. */
    Visit(Breaker breaker, boolean admits) {
        current[0] = this;
        state = breaker.customState;
        if (state != null) {
            state.enter(admits);
        }
    }

    /** A trip that admits nothing, and whose events have no error. */
    static <R> R read(Breaker breaker, Supplier<R> action) {
        Visit visit = new Visit(breaker, false);
        try {
            return action.get();
        } finally {
            visit.end(null);
        }
    }

    /** The task gets the visit's error. On a thread that is making no visit, it runs at once. */
    static void afterwards(Consumer<Exception> task) {
        Visit visit = CURRENT.get()[0];
        if (visit == null) {
            task.accept(null);
            return;
        }
        if (visit.postponed.isEmpty()) {
            visit.postponed = new ArrayList<>();
        }
        visit.postponed.add(task);
    }

    void end(Exception error) {
        try {
            if (state != null) {
                state.leave();
            }
        } finally {
            current[0] = outer;
        }
        for (Consumer<Exception> task : postponed) {
            task.accept(error);
        }
    }
}
