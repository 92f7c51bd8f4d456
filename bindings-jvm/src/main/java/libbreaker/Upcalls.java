package libbreaker;

import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.LongToIntFunction;

/** Where native callbacks arrive. A context is a number that is never reused, so a late callback finds nobody. */
final class Upcalls {
    static final long CALLBACK = Native.backend().callback();
    static final long BARE_CALLBACK = Native.backend().bareCallback();

    private static final Map<Long, LongConsumer> RECEIVERS = new ConcurrentHashMap<>();
    private static final AtomicLong LAST = new AtomicLong();

    private Upcalls() {}

    static long add(LongConsumer receiver) {
        long context = LAST.incrementAndGet();
        RECEIVERS.put(context, receiver);
        return context;
    }

    /** For a receiver that may hold its own breaker, which this table must not keep alive. */
    static long addWeakly(LongConsumer receiver) {
        WeakReference<LongConsumer> weak = new WeakReference<>(receiver);
        return add(argument -> {
            LongConsumer alive = weak.get();
            if (alive != null) {
                alive.accept(argument);
            }
        });
    }

    static void remove(long context) {
        RECEIVERS.remove(context);
    }

    /** Runs a native function that takes a context, and calls back only until it returns. */
    static void visit(Object owner, LongToIntFunction function, LongConsumer receiver) {
        long context = add(receiver);
        try {
            Native.check(function.applyAsInt(context), owner);
        } finally {
            remove(context);
        }
    }

    static void receive(long context, long argument) {
        try {
            LongConsumer receiver = RECEIVERS.get(context);
            if (receiver != null) {
                receiver.accept(argument);
            }
        } catch (Throwable error) {
            // Anything thrown into a native frame ends the JVM.
            Listener.warn("a callback", error);
        }
    }
}
