package libbreaker;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.function.LongToIntFunction;

/**
 * Where native callbacks arrive. None is on a call's path. A context is a number that is never used twice.
 *
 * <p>A stack overflow on the way in would end the JVM, so functions that may call back go through {@link #allow}.
 */
final class Upcalls {
    private static final Map<Long, LongConsumer> RECEIVERS = new ConcurrentHashMap<>();
    private static final AtomicLong LAST = new AtomicLong();

    private Upcalls() {}

    /** The native functions, once it is certain that this thread has room to be called back. */
    static Abi allow() {
        Stack.requirePlenty();
        return Native.abi();
    }

    static long add(LongConsumer receiver) {
        long context = LAST.incrementAndGet();
        RECEIVERS.put(context, receiver);
        return context;
    }

    /** Runs a native function that takes a context, and hands structs of this size to a visitor until it returns. */
    static void visit(Object owner, LongToIntFunction function, int size, Consumer<Struct> visitor) {
        Stack.requirePlenty();
        long context = add(address -> visitor.accept(Struct.at(address, size)));
        try {
            Native.check(function.applyAsInt(context), owner);
        } finally {
            RECEIVERS.remove(context);
        }
    }

    static void receive(long context, long argument) {
        try {
            RECEIVERS.get(context).accept(argument);
        } catch (Throwable error) {
            try {
                Warnings.threw("a callback", "the native library", error);
            } catch (Throwable unlogged) {
                // Anything thrown into a native frame ends the JVM.
            }
        }
    }
}
