package libbreaker;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/**
 * Applies {@link HttpRules} to a blocking client, whose responses are of type {@code R}. A subclass says how to read
 * one. It never changes, so one instance serves every thread and breaker.
 */
public abstract class HttpAdapter<R extends Closeable> {
    /** Not the workers, which must never be used up by clients that hang. Each thread stands for a request. */
    private static final Pool THREADS = new Pool("libbreaker-http", Integer.MAX_VALUE);

    private final Class<R> type;
    private final AdapterOptions options;

    /** What a breaker's fallback gives is checked against this type. */
    protected HttpAdapter(Class<R> type) {
        this(type, none -> {});
    }

    /**
     * The same, with options for the breakers that {@link #breaker} makes. A {@code fallback} among them serves this
     * adapter's requests in place of the breaker's, and no others.
     */
    protected HttpAdapter(Class<R> type, Consumer<BreakerBuilder> options) {
        this.type = Objects.requireNonNull(type, "type");
        this.options = new AdapterOptions(options);
    }

    /** The registry's breaker of that name. This adapter's options count only if it has to be made. */
    public final Breaker breaker(Registry registry, String name) {
        return options.breakerIn(registry, name);
    }

    /** The response's status code. It is first asked for as part of the attempt, so it may wait for the headers. */
    protected abstract int status(R response) throws IOException;

    /** The first value of that header, or null. */
    protected abstract String header(R response, String name);

    /**
     * The response that the caller is to get. For a body that is cut to count, it must be read through the stream that
     * {@code watch} makes of the real one.
     */
    protected abstract R watchBody(R response, UnaryOperator<InputStream> watch) throws IOException;

    /** Frees a response that nobody will read. Override it if {@code close} waits for the rest of the body. */
    protected void release(R response) throws IOException {
        response.close();
    }

    /**
     * Sends a request, and gives the response at its headers, failed or not, or else the fallback's. Every other
     * response is released. Nothing is hedged.
     *
     * <p>An attempt runs on this thread, unless it has a time limit. It then runs on one of the library's, inside the
     * breaker's {@linkplain BreakerBuilder#context context}, and is interrupted when the time has passed.
     *
     * @param mayRetry as {@link HttpRules#mayRetry} says of the request
     * @param request sends it once. An unchecked exception is taken as the caller's own mistake, and does not count.
     * @throws IOException the client's own, an {@code HttpTimeoutException} for the breaker's time limit, or an
     *     {@link InterruptedIOException}, after which the thread's flag is set
     * @throws RejectedException if the breaker refused the request
     */
    public final R send(Breaker breaker, boolean mayRetry, Callable<? extends R> request) throws IOException {
        Objects.requireNonNull(request, "request");
        try {
            return new Request(breaker, mayRetry, request).send(0);
        } catch (InterruptedException interrupt) {
            Thread.currentThread().interrupt();
            throw (IOException) new InterruptedIOException("the request was interrupted").initCause(interrupt);
        }
    }

    private final class Request extends HttpCall<R> {
        private final Callable<? extends R> request;

        Request(Breaker breaker, boolean mayRetry, Callable<? extends R> request) {
            super(breaker, mayRetry, options.fallback, new CallerThread());
            this.request = request;
        }

        @Override
        HttpAttempt<R> newAttempt() {
            return new Attempt();
        }

        @Override
        void deliver(R response, BodyWatch watch, CompletableFuture<R> result) throws IOException {
            result.complete(watchBody(response, body -> new WatchedStream(body, watch)));
        }

        @Override
        void deliverFallback(Object answer, CompletableFuture<R> result) {
            if (!type.isInstance(answer)) {
                throw badFallback(answer, "a " + type.getName());
            }
            result.complete(type.cast(answer));
        }

        private final class Attempt extends HttpAttempt<R> {
            private int status;

            @Override
            void send(Duration left) {
                if (left == null) {
                    settle(this::exchange);
                    return;
                }
                Probe probe = Probe.current();
                Callable<R> limited = () -> new TimeLimit(breaker.time, left).call(this::exchange);
                Runnable work = () -> settle(probe == null ? limited : () -> probe.call(limited));
                FutureTask<?> task = new FutureTask<>(hooks.context == null ? work : hooks.context.apply(work), null);
                dropped.thenRun(() -> task.cancel(!isDone()));
                if (!THREADS.offer(() -> run(task))) {
                    throw new BreakerException("a request with a time limit needs a thread, which cannot start");
                }
            }

            private void run(FutureTask<?> task) {
                task.run();
                if (!isDone()) {
                    completeExceptionally(new IllegalStateException("the breaker's context did not run the request"));
                }
            }

            private void settle(Callable<R> exchange) {
                try {
                    complete(exchange.call());
                } catch (Throwable thrown) {
                    completeExceptionally(thrown);
                }
            }

            private R exchange() throws Exception {
                R response = Objects.requireNonNull(request.call(), "the request gave null in place of a response");
                // Some clients read the rest of a body in order to close it, which may never end.
                dropped.thenRunAsync(() -> close(response), THREADS::execute);
                status = HttpAdapter.this.status(response);
                return response;
            }

            private void close(R response) {
                try {
                    release(response);
                } catch (IOException unwanted) {
                    // Its connection is gone either way.
                }
            }

            @Override
            int status(R response) {
                return status;
            }

            @Override
            String retryAfter(R response) {
                return header(response, "Retry-After");
            }

            @Override
            boolean isCallersFault(Exception error) {
                return error instanceof RuntimeException
                        && !(error instanceof UncheckedIOException || error instanceof RejectedException);
            }
        }
    }
}
