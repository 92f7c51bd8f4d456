package libbreaker;

import java.nio.ByteBuffer;

/** A way to call native code. */
interface Backend {
    Abi abi();

    /** This is all that a call needs, so a back end makes it fast. It never calls back. */
    int breaker_task_drive(long task, long input, long output);

    /** Whether this time of the library's system clock is still to come, found out as cheaply as possible. */
    default boolean isBefore(long time) {
        return LibraryClock.now() < time;
    }

    long address(ByteBuffer direct);

    Words view(long address, int size);

    long[] words(long address, int count);

    String text(long address);

    /** A {@code void (*)(void *context, void *argument)} that leads to {@link Upcalls#receive}. */
    long callback();
}
