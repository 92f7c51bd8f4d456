package libbreaker;

/** A way to call native code. */
interface Backend {
    Abi abi();

    /** These two are all that a healthy call needs. They never block or call back. */
    int breaker_lane_enter(long breaker, long[] permit);

    int breaker_lane_leave(long breaker, long[] permit);

    long[] words(long address, int count);

    String text(long address);

    /** A {@code void (*)(void *context, void *argument)} that leads to {@link Upcalls#receive}. */
    long callback();

    /** The same without the argument. */
    long bareCallback();
}
