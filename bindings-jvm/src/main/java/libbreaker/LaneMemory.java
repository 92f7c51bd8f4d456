package libbreaker;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Finds a lane's words in the library, and reads and changes them atomically. */
final class LaneMemory {
    private static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());

    private static volatile boolean linked;

    private LaneMemory() {}

    /** Checks the library's version, and uses each operation once, so that no call is the first to need its classes. */
    static void link() {
        if (linked) {
            return;
        }
        if (Native.abi().breaker_lane_locate(0, LaneLayout.CHECKSUM, new long[1]) != Header.OK) {
            throw new UnsatisfiedLinkError("The native library is of another version than this libbreaker jar."
                    + " Check the system property libbreaker.library.");
        }
        ByteBuffer scratch = Buffer.allocate(Long.BYTES);
        ByteBuffer view = view(Native.backend().address(scratch), Long.BYTES);
        swap(view, 0, add(view, 0, 1), get(view, 0));
        Reference.reachabilityFence(scratch);
        // Twice, as the first reading is slow.
        LibraryClock.compare();
        LibraryClock.compare();
        Native.backend().isBefore(0);
        linked = true;
    }

    static long locate(Breaker breaker) {
        long[] address = new long[1];
        Native.check(Native.abi().breaker_lane_locate(breaker.handle, LaneLayout.CHECKSUM, address), breaker);
        return address[0];
    }

    static ByteBuffer view(long address, int size) {
        Stack.requireSome();
        return Native.backend().view(address, size);
    }

    static long get(ByteBuffer words, int offset) {
        return (long) WORD.getAcquire(words, offset);
    }

    /** Gives the word as it was before. */
    static long add(ByteBuffer words, int offset, long amount) {
        return (long) WORD.getAndAdd(words, offset, amount);
    }

    static boolean swap(ByteBuffer words, int offset, long expected, long replacement) {
        return WORD.compareAndSet(words, offset, expected, replacement);
    }
}
