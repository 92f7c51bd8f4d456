package libbreaker;

import java.time.Duration;

/** A {@code breaker_step_t}: what the core says comes next for a call. */
final class Step {
    static final int WORDS = 11;
    static final int RESULT_WORDS = 8;

    static final int RUN = 0;
    static final int DELAY = 2;
    static final int DONE = 3;

    static final int FALLBACK = 2;
    static final int RETURNING = 4;
    static final int MAY_RETRY = 16;
    static final int JUDGED = 32;
    static final int COUNTED_SUCCESS = 64;
    static final int COUNTED_FAILURE = 128;

    private static final Status[] STATUSES = Status.values();

    /** The two steps of a call that stays on the fast lane. */
    static final Step ENTERED = new Step(RUN, null, null, new Struct(new long[] {0, 1 | (long) MAY_RETRY << 32, 0}));
    static final Step SUCCEEDED = new Step(DONE, null, null, new Struct(new long[] {0, 1, 0}));

    final int action;
    final Duration time;
    final Duration overrun;
    final Status status;
    final Reason reason;
    final int attempts;
    final Duration retryAfter;
    private final int flags;

    private Step(int action, Duration time, Duration overrun, Struct result) {
        this.action = action;
        this.time = time;
        this.overrun = overrun;
        status = STATUSES[result.int32()];
        reason = result.reason();
        attempts = result.int32();
        flags = result.int32();
        retryAfter = result.duration();
    }

    static Step of(long[] words) {
        Struct step = new Struct(words);
        return new Step(step.int32(), step.duration(), step.duration(), step);
    }

    /** From a {@code breaker_result_t} alone. */
    static Step ofResult(long[] words) {
        return new Step(DONE, null, null, new Struct(words));
    }

    boolean has(int flag) {
        return (flags & flag) != 0;
    }
}
