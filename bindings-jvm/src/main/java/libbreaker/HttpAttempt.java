package libbreaker;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/** One sending of a request, as the stage of its response. */
abstract class HttpAttempt<R> extends CompletableFuture<R> {
    /** Completes once nobody wants the response. Whatever the attempt takes is given back from here, however late. */
    final CompletableFuture<Void> dropped = new CompletableFuture<>();

    /** Sends the request. The time is null if it has no limit. */
    abstract void send(Duration left);

    abstract int status(R response);

    /** That header, or null. */
    abstract String retryAfter(R response);

    /** Whether this error, of the attempt or of its body, is the caller's own doing. */
    abstract boolean isCallersFault(Exception error);

    /** Whether it waits for the next piece of the caller's upload. */
    boolean waitsForCaller() {
        return false;
    }

    final void drop() {
        dropped.complete(null);
    }

    /** The stage ends only when the exchange does, so that one which cannot be stopped keeps its slot. */
    @Override
    public final boolean cancel(boolean mayInterrupt) {
        drop();
        return false;
    }
}
