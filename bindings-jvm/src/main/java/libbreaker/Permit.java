package libbreaker;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.time.Duration;

/**
 * Permission to make one call, from {@link Breaker#start}. Only its first settling counts, from any thread.
 * One that is closed or collected unsettled is ignored.
 */
public final class Permit implements AutoCloseable {
    private final Grant grant;
    private final Cleaner.Cleanable cleanable;

    private Permit(Grant grant) {
        this.grant = grant;
        cleanable = Native.CLEANER.register(this, grant::dropped);
    }

    static Permit start(Breaker breaker) {
        // So that a caller who gets a permit also has the room to settle it.
        Stack.requireSome();
        Request request = new Request(breaker);
        request.runGuarded();
        if (request.granted == null) {
            throw request.rejection;
        }
        return request.granted;
    }

    /** A copy of the task's permit, which is ignored if it is collected before {@link #keep} is called. */
    static Permit copyOf(Task task) {
        Permit copy = new Permit(new Grant(task.breaker, null));
        copy.grant.words = task.permit;
        return copy;
    }

    /** The dependency worked. */
    public void success() {
        settle(Header.OUTCOME_SUCCESS, null, null);
    }

    /** The dependency failed. */
    public void failure() {
        failure(null, null);
    }

    /** The call failed with this error, which may be a {@link RetryAfter}. A rejection counts as ignored. */
    public void failure(Exception error) {
        failure(error, Errors.askedWait(error));
    }

    /** As {@link #failure(Exception)}, with the wait that the dependency asked for. Either argument may be null. */
    public void failure(Exception error, Duration retryAfter) {
        settle(Errors.outcome(error, grant.breaker, false), error, retryAfter);
    }

    /** The call says nothing about the dependency. */
    public void ignore() {
        settle(Header.OUTCOME_IGNORED, null, null);
    }

    /** The same as {@link #ignore}. */
    @Override
    public void close() {
        ignore();
    }

    /** Leaves the settling to the holder alone: nothing happens when this permit is collected. */
    void keep() {
        grant.kept = true;
        cleanable.clean();
        Reference.reachabilityFence(this);
    }

    private void settle(int outcome, Exception error, Duration retryAfter) {
        grant.settle(outcome, error, retryAfter);
        cleanable.clean();
        Reference.reachabilityFence(this);
    }

    private static final class Request extends Task {
        Permit granted;
        RejectedException rejection;

        Request(Breaker breaker) {
            super(breaker);
        }

        @Override
        void work() {
            breaker.lane().enter(this);
            if (permit == null) {
                interpreter().input().setNumber(Layout.INPUT_PROBE, Probe.ticket(Probe.current(), breaker));
                rejection = (RejectedException) interpreter().drive(Header.INPUT_START).error;
            }
            if (permit != null) {
                Grant grant = new Grant(breaker, token);
                granted = new Permit(grant);
                // Last, and with no method call, so that the task or the grant has the permit, and never both.
                grant.words = permit;
                permit = null;
            }
        }
    }

    /** What outlives a permit that was dropped. */
    private static final class Grant {
        private final Breaker breaker;
        private final Object token;
        /** Null once it is settled. */
        private volatile long[] words;
        private volatile boolean kept;

        Grant(Breaker breaker, Object token) {
            this.breaker = breaker;
            this.token = token;
        }

        /** Settling runs the user's code, which must not hold up the thread that frees all native memory. */
        void dropped() {
            if (words != null && !kept) {
                Time.SYSTEM.work(() -> settle(Header.OUTCOME_IGNORED, null, null));
            }
        }

        void settle(int outcome, Exception error, Duration retryAfter) {
            if (words == null) {
                return;
            }
            new Task(breaker) {
                @Override
                void work() {
                    token = Grant.this.token;
                    reported = error;
                    synchronized (Grant.this) {
                        permit = words;
                        words = null;
                    }
                    if (permit != null
                            && !(outcome == Header.OUTCOME_SUCCESS && breaker.lane().leave(this, Lane.NEVER))) {
                        interpreter().report(Header.INPUT_SETTLE, 1, outcome, retryAfter);
                    }
                }
            }.runGuarded();
        }
    }
}
