package libbreaker;

import java.lang.ref.Reference;
import java.nio.ByteBuffer;

/** Finds a lane's words in the library. */
final class LaneMemory {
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
        Words view = view(Native.backend().address(scratch), Long.BYTES);
        view.swap(0, view.add(0, 1), view.get(0));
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

    static Words view(long address, int size) {
        Stack.requireSome();
        return Native.backend().view(address, size);
    }
}
