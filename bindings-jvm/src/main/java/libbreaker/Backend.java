package libbreaker;

/** A way to call native code. */
interface Backend {
    Abi abi();

    /** These two are all that a healthy call needs. They never block or call back. */
    int breaker_lane_enter(long breaker, long[] permit);

    int breaker_lane_leave(long breaker, long[] permit);

    long breaker_error_message();

    int breaker_lane_report(long breaker, long[] permit, int flags, int outcome, double retryAfterMs, long[] out,
            long[] step);

    int breaker_call_begin(long breaker, byte[] command, double timeoutMs, int flags, long[] out, long[] step);

    int breaker_call_report(long call, int outcome, double retryAfterMs, long[] step);

    void breaker_call_free(long call);

    long[] words(long address, int count);

    String text(long address);

    /** A {@code void (*)(void *context, void *argument)} that leads to {@link Upcalls#receive}. */
    long callback();

    /** The same without the argument. */
    long bareCallback();
}
