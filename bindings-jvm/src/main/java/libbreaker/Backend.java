package libbreaker;

import java.nio.ByteBuffer;

/** A way to call native code. */
interface Backend {
    Abi abi();

    /** These three are all that a call needs, so a back end makes them fast. They never call back. */
    int breaker_lane_enter(long breaker, long[] permit);

    int breaker_lane_leave(long breaker, long[] permit);

    int breaker_task_drive(long task, long input, long output);

    long address(ByteBuffer direct);

    long[] words(long address, int count);

    String text(long address);

    /** A {@code void (*)(void *context, void *argument)} that leads to {@link Upcalls#receive}. */
    long callback();
}
