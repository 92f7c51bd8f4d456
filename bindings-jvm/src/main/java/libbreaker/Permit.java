package libbreaker;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;

/**
 * Leave to make one call, from {@link Breaker#start}. Only its first settling counts, and it may come from any thread.
 * One that is closed or collected unsettled is ignored.
 */
public final class Permit implements AutoCloseable {
    static final int WORDS = 4;

    private final Held held;
    private final Cleaner.Cleanable cleanable;

    private Permit(Held held) {
        this.held = held;
        cleanable = Native.CLEANER.register(this, held::ignore);
    }

    static Permit start(Breaker breaker) {
        long[] words = new long[WORDS];
        long[] result = new long[Step.RESULT_WORDS];
        RejectedException rejection = null;
        Visit visit = new Visit(breaker, true);
        try {
            Native.check(Native.abi().breaker_permit_start(breaker.handle, words, result), breaker);
            Step step = Step.ofResult(result);
            if (step.status == Status.REJECTED) {
                rejection = breaker.rejection(step);
                throw rejection;
            }
            return new Permit(new Held(breaker, words, step.has(Step.JUDGED) ? breaker.customState : null));
        } finally {
            visit.end(rejection);
        }
    }

    /** The dependency worked. */
    public void success() {
        held.settle(null, Native.abi()::breaker_permit_success, CustomState::trackRequestSuccess);
        close();
    }

    /** The dependency failed. */
    public void failure() {
        failure(null, null);
    }

    /** The dependency failed with this error, which may be a {@link RetryAfter}. */
    public void failure(Exception error) {
        failure(error, askedWait(error));
    }

    /** The dependency failed and asked for this wait. Either argument may be null. */
    public void failure(Exception error, Duration retryAfter) {
        held.settle(error,
                (breaker, words) -> Native.abi().breaker_permit_failure(breaker, words, Native.millis(retryAfter)),
                (state, token) -> state.trackRequestFailure(token, error));
        close();
    }

    /** The call says nothing about the dependency. */
    public void ignore() {
        close();
    }

    /** The same as {@link #ignore}. */
    @Override
    public void close() {
        cleanable.clean();
        Reference.reachabilityFence(this);
    }

    static Duration askedWait(Exception error) {
        return error instanceof RetryAfter ? ((RetryAfter) error).retryAfter().orElse(null) : null;
    }

    private interface Settler {
        int settle(long breaker, long[] permit);
    }

    /** What outlives a permit that was dropped. */
    private static final class Held {
        private final AtomicBoolean settled = new AtomicBoolean();
        private final Breaker breaker;
        private final long[] words;
        private final StateLink link;
        private final Object token;

        Held(Breaker breaker, long[] words, StateLink link) {
            this.breaker = breaker;
            this.words = words;
            this.link = link;
            token = link == null ? null : link.ask(CustomState::trackRequestStart, null);
        }

        void ignore() {
            settle(null, Native.abi()::breaker_permit_ignore, CustomState::trackRequestIgnored);
        }

        void settle(Exception error, Settler settler, BiConsumer<CustomState, Object> tracker) {
            if (settled.getAndSet(true)) {
                return;
            }
            Visit visit = new Visit(breaker, false);
            try {
                Native.check(settler.settle(breaker.handle, words), breaker);
                if (link != null) {
                    link.tell(state -> tracker.accept(state, token));
                }
            } finally {
                visit.end(error);
            }
        }
    }
}
