package libbreaker;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;

/**
 * Runs the moves of one asynchronous call one at a time, in its caller's context and on a thread that suits them.
 *
 * <p>The thread that posts to an idle mailbox owns it, and runs moves until there is none or it hands the mailbox over.
 */
final class Mailbox {
    /** What a thread is to the call. */
    enum Place {
        /** It began the call, and so has the context already. */
        CALLER,
        /** It completed a stage, or cancelled the call. */
        STAGE,
        /** It counts timeouts, and must not be held up. */
        TIMEOUTS,
        /** It is the executor's, or one of the library's workers. */
        WORKER
    }

    private final Queue<Runnable> moves = new ArrayDeque<>(2);
    private final Task call;
    /** Null if the user gave none. */
    private final java.util.concurrent.Executor executor;
    private boolean owned;

    // Only the owner uses the rest.
    private Place place;
    private Runnable handedOver;
    private Runnable inContext;
    private boolean entered;
    private Throwable thrownInContext;

    Mailbox(Task call, java.util.concurrent.Executor executor) {
        this.call = call;
        this.executor = executor;
    }

    /** Comes first, on the caller's thread. The wrapper may be null. */
    void captureContext(UnaryOperator<Runnable> wrapper) {
        if (wrapper != null) {
            inContext = wrapper.apply(this::enterContext);
        }
    }

    /** Where a call goes on after a wait. The user's executor is never called from the timer, as it may block. */
    Place afterWait() {
        return executor == null ? Place.WORKER : Place.TIMEOUTS;
    }

    /** After the call has broken down, the mailbox stays owned, so that no move runs. */
    void post(Place from, Runnable move) {
        synchronized (this) {
            boolean fromLibrary = from == Place.TIMEOUTS || from == Place.WORKER;
            moves.add(owned && fromLibrary ? () -> runForLibrary(move) : move);
            if (owned) {
                return;
            }
            owned = true;
        }
        place = from;
        try {
            call.runGuarded();
        } catch (Throwable thrown) {
            if (call.breakdown == null) {
                // The stack overflowed before anything was done. The move runs with the next one that is posted.
                synchronized (this) {
                    owned = false;
                }
            }
            // Otherwise the call's future gets it, but perhaps only later.
            if (from == Place.CALLER) {
                throw thrown;
            }
        }
    }

    /** Posts from the executor or a worker. Other moves go on while this one waits for a thread. It may run twice. */
    void postFromWorker(Runnable move) {
        Runnable post = () -> post(Place.WORKER, move);
        if (executor == null || !accepts(executor, post)) {
            call.breaker.time.work(post);
        }
    }

    /** A timer's move that found the mailbox owned must not hold up the caller or a stage's thread either. */
    private void runForLibrary(Runnable move) {
        if (place != Place.WORKER) {
            place = Place.TIMEOUTS;
        }
        move.run();
    }

    /** Ends a move with code that may block: a target or a fallback. */
    void thenMayBlock(Runnable rest) {
        continueWith(rest, place == Place.TIMEOUTS || place == Place.STAGE && executor != null);
    }

    /** Ends a move by completing the call's future, which runs whatever depends on it. */
    void thenComplete(Runnable rest) {
        continueWith(rest, place == Place.TIMEOUTS);
    }

    private void continueWith(Runnable rest, boolean elsewhere) {
        if (elsewhere) {
            handedOver = rest;
        } else {
            rest.run();
        }
    }

    /** What the owner does, within the call's guard. */
    void work() {
        do {
            if (inContext == null || place == Place.CALLER) {
                runMoves();
            } else {
                runMovesInContext();
            }
            if (handedOver != null) {
                handOver();
                return;
            }
        } while (!letGo());
    }

    private void runMoves() {
        Runnable move = handedOver != null ? handedOver : nextMove();
        handedOver = null;
        while (move != null) {
            move.run();
            move = handedOver != null ? null : nextMove();
        }
    }

    /** The moves run once, whether the user's wrapper throws, skips them or swallows what they throw. */
    private void runMovesInContext() {
        entered = false;
        try {
            inContext.run();
        } catch (Throwable thrown) {
            Warnings.threw("the context", call.breaker.name(), thrown);
        }
        enterContext();
        if (thrownInContext != null) {
            throw Call.<RuntimeException>rethrow(thrownInContext);
        }
    }

    private void enterContext() {
        if (!entered) {
            entered = true;
            try {
                runMoves();
            } catch (Throwable thrown) {
                thrownInContext = thrown;
            }
        }
    }

    private synchronized Runnable nextMove() {
        return moves.poll();
    }

    private synchronized boolean letGo() {
        owned = !moves.isEmpty();
        return !owned;
    }

    private void handOver() {
        Stack.requirePlenty();
        // An executor that throws may have queued the task all the same.
        AtomicBoolean taken = new AtomicBoolean();
        Runnable takeOver = () -> {
            if (!taken.getAndSet(true)) {
                takeOver();
            }
        };
        if (executor == null || !accepts(executor, takeOver)) {
            call.breaker.time.work(takeOver);
        }
    }

    private static boolean accepts(java.util.concurrent.Executor executor, Runnable task) {
        try {
            executor.execute(task);
            return true;
        } catch (Throwable refusal) {
            return false;
        }
    }

    private void takeOver() {
        place = Place.WORKER;
        try {
            call.runGuarded();
        } catch (Throwable thrown) {
            // The call's future gets it.
        }
    }
}
