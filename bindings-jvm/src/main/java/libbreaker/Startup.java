package libbreaker;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;

/**
 * Initialises classes ahead of their use, while there is room on the stack.
 *
 * <p>A class whose initialiser overflows can never be used again, so no call may be the first to need one that has an
 * initialiser. This class must have none itself.
 */
final class Startup {
    private static volatile boolean done;

    private Startup() {}

    /** Comes first in making a breaker, a registry, a clock or a log guard. */
    static void prepare() {
        Stack.requirePlenty();
        if (done) {
            return;
        }
        for (Class<?> type : List.of(Native.class, Upcalls.class, Notices.class, Buffer.class, TaskHandle.class,
                Step.class, Plan.class, Hooks.class, Time.class, TimeLimit.class, Probe.class, Pauses.class,
                State.class, Errors.class, Mode.class, Reason.class, Status.class, Rule.class, Registry.Format.class,
                Mailbox.Place.class, Duration.class, Optional.class, OptionalLong.class, OptionalDouble.class,
                AtomicBoolean.class, CompletableFuture.class, LockSupport.class, StandardCharsets.class,
                LaneLayout.class, LaneMemory.class, LibraryClock.class, Stages.class)) {
            initialise(type);
        }
        for (Class<?> type : Event.class.getNestMembers()) {
            initialise(type);
        }
        done = true;
    }

    static boolean isDone() {
        return done;
    }

    private static void initialise(Class<?> type) {
        try {
            Class.forName(type.getName(), true, type.getClassLoader());
        } catch (ClassNotFoundException loadedAlready) {
            throw new AssertionError(loadedAlready);
        }
    }
}
