package libbreaker;

import java.io.IOException;
import java.net.http.HttpTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import java.util.function.Predicate;

/** One HTTP request, whatever its client: it judges responses, and releases all but the one that the caller gets. */
abstract class HttpCall<R> extends AsyncCall<R> {
    private static final Plan ONCE = new Plan(null, null, 0.0);

    /** Null if the call is asynchronous. */
    private final CallerThread caller;
    private final List<Sent> sent = new ArrayList<>();
    private final CompletableFuture<R> result = new CompletableFuture<>();

    /** The fallback and the caller may be null. */
    HttpCall(Breaker breaker, boolean mayRetry, Fallback<?> fallback, CallerThread caller) {
        super(breaker, breaker.hooks.forHttp(caller), mayRetry ? Plan.PLAIN : ONCE, fallback, false);
        this.caller = caller;
        wantsReceipts = true;
    }

    abstract HttpAttempt<R> newAttempt();

    /** Completes the result from an attempt's response. */
    abstract void deliver(R response, BodyWatch watch, CompletableFuture<R> result) throws Exception;

    /** Completes the result from what a fallback gave, which may be anything. */
    abstract void deliverFallback(Object answer, CompletableFuture<R> result) throws Exception;

    /** Completing the future with an error, as {@code cancel} does, gives the request up. */
    final CompletableFuture<R> sendAsync(int abilities) {
        CompletableFuture<Object> call = start(abilities);
        result.whenComplete((response, cause) -> {
            if (cause != null) {
                call.completeExceptionally(cause);
            }
        });
        return result;
    }

    final R send(int abilities) throws IOException, InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException("interrupted before a request through breaker " + breaker.name());
        }
        try {
            return caller.await(sendAsync(abilities));
        } catch (ExecutionException failed) {
            Throwable cause = failed.getCause();
            if (cause instanceof IOException || cause instanceof InterruptedException
                    || cause instanceof RuntimeException || cause instanceof Error) {
                throw Call.<IOException>rethrow(cause);
            }
            throw new IOException(cause);
        }
    }

    @Override
    final CompletionStage<R> target() {
        Sent next = new Sent(newAttempt(), step, limit);
        // The call ends with its latest outcome, so a response that has been judged is replaced from here on.
        sent.stream().filter(earlier -> earlier.response != null).forEach(earlier -> earlier.attempt.drop());
        sent.add(next);
        next.attempt.send(next.left());
        return next.attempt;
    }

    @Override
    final FailedResultException failureOf(R response) {
        Sent current = current();
        current.response = response;
        current.leftForBody = current.left();
        int status = current.attempt.status(response);
        if (!HttpRules.isFailure(status)) {
            return super.failureOf(response);
        }
        return new FailedResultException("the server answered with status " + status, response, "HTTP " + status,
                HttpRules.retryAfter(current.attempt.retryAfter(response)).orElse(null));
    }

    @Override
    final boolean ignores(Exception error) {
        Sent current = current();
        return current != null && current.attempt.isCallersFault(error) || super.ignores(error);
    }

    @Override
    final boolean waitsForCaller() {
        Sent current = step.runs() ? current() : null;
        return current != null && current.attempt.waitsForCaller();
    }

    @Override
    final boolean isCancellation(Exception thrown) {
        return super.isCancellation(thrown) || caller != null && caller.isInterrupted();
    }

    /** Null if the step's attempt has sent nothing, as when its trouble is injected. */
    private Sent current() {
        return sent.stream().filter(each -> each.step.attempt == step.attempt).findAny().orElse(null);
    }

    @Override
    final void complete(Object answer, Throwable error) {
        super.complete(answer, error);
        if (caller == null) {
            end(answer, error);
        } else {
            caller.execute(() -> end(answer, error));
        }
    }

    private void end(Object answer, Throwable error) {
        Sent kept = sent.stream().filter(each -> answer != null && each.response == answer).findAny().orElse(null);
        sent.stream().filter(each -> each != kept).forEach(each -> each.attempt.drop());
        try {
            if (error != null) {
                result.completeExceptionally(error instanceof CallTimeoutException ? asTheClients(error) : error);
            } else if (kept == null) {
                deliverFallback(answer, result);
            } else {
                result.whenComplete((response, cause) -> {
                    if (cause != null) {
                        kept.attempt.drop();
                    }
                });
                long[] receipt = step.status() == Status.OK ? kept.step.receipt : null;
                Predicate<Exception> ignores = broke -> kept.attempt.isCallersFault(broke) || hooks.ignores(broke);
                deliver(kept.response, new BodyWatch(breaker, receipt, ignores, kept.leftForBody, kept.step.allowed),
                        result);
            }
        } catch (Throwable thrown) {
            result.completeExceptionally(thrown);
        }
    }

    /** Code that was written for the bare client catches this. */
    static HttpTimeoutException asTheClients(Throwable timeout) {
        HttpTimeoutException error = new HttpTimeoutException(timeout.getMessage());
        error.initCause(timeout);
        return error;
    }

    final BreakerException badFallback(Object answer, String wanted) {
        return new BreakerException("the fallback of breaker " + breaker.name() + " must give " + wanted + ", not "
                + (answer == null ? "null" : "a " + answer.getClass().getName()));
    }

    private final class Sent {
        final HttpAttempt<R> attempt;
        final Step step;
        private final TimeLimit limit;
        /** Null until it is judged. */
        R response;
        /** What was left of its time then, or null. */
        Duration leftForBody;

        Sent(HttpAttempt<R> attempt, Step step, TimeLimit limit) {
            this.attempt = attempt;
            this.step = step;
            this.limit = limit;
        }

        Duration left() {
            return limit == null ? null : limit.left();
        }
    }
}
