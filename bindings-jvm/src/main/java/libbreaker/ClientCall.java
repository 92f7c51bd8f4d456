package libbreaker;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandler;
import java.net.http.HttpResponse.BodyHandlers;
import java.net.http.HttpResponse.BodySubscriber;
import java.net.http.HttpResponse.BodySubscribers;
import java.net.http.HttpResponse.PushPromiseHandler;
import java.net.http.HttpTimeoutException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Flow;
import java.util.concurrent.RejectedExecutionException;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A request through the JDK's client. Each attempt gets its response with the body unread, so that a handler which
 * may write a file or feed a subscriber is applied only once, to the response that the caller gets.
 */
final class ClientCall<T> extends HttpCall<HttpResponse<T>> {
    // Neither interface says whether it can be used again, so only those of the JDK that work in memory are trusted.
    private static final Set<Class<?>> REUSABLE_PUBLISHERS =
            classesOf(BodyPublishers.noBody(), BodyPublishers.ofString(""), BodyPublishers.ofByteArray(new byte[0]));
    private static final Set<Class<?>> REUSABLE_HANDLERS = classesOf(BodyHandlers.ofString(),
            BodyHandlers.ofString(StandardCharsets.UTF_8), BodyHandlers.ofByteArray(), BodyHandlers.discarding(),
            BodyHandlers.replacing(""));

    /** Before Java 16 cancelling a future does not stop its exchange, and only the request's own timeout does. */
    private static final boolean CANCELS = Runtime.version().feature() >= 16;
    /** Lets the breaker's timer ring before the client's. */
    private static final Duration HEAD_START = Duration.ofMillis(50);

    private final BreakerHttpClient owner;
    private final HttpRequest request;
    private final BodyHandler<T> handler;
    /** May be null. */
    private final PushPromiseHandler<T> pushes;

    ClientCall(BreakerHttpClient owner, HttpRequest request, BodyHandler<T> handler, PushPromiseHandler<T> pushes,
            CallerThread caller) {
        super(owner.breakerFor(request), mayRetry(request), owner.fallbackFor(request), caller);
        this.owner = owner;
        this.request = request;
        this.handler = handler;
        this.pushes = pushes;
    }

    private static Set<Class<?>> classesOf(Object... examples) {
        return Stream.of(examples).map(Object::getClass).collect(Collectors.toSet());
    }

    private static boolean mayRetry(HttpRequest request) {
        return HttpRules.mayRetry(request.method(), request.headers().firstValue("Idempotency-Key").isPresent(),
                oneTimeBody(request).isEmpty());
    }

    private static Optional<BodyPublisher> oneTimeBody(HttpRequest request) {
        return request.bodyPublisher().filter(body -> !REUSABLE_PUBLISHERS.contains(body.getClass()));
    }

    @Override
    HttpAttempt<HttpResponse<T>> newAttempt() {
        return new Attempt();
    }

    @Override
    void deliver(HttpResponse<T> response, BodyWatch watch, CompletableFuture<HttpResponse<T>> result) {
        Response<T> own = (Response<T>) response;
        if (own.unread == null) {
            result.complete(own);
        } else {
            Delivery.start(own, handler, watch, result);
        }
    }

    @Override
    void deliverFallback(Object answer, CompletableFuture<HttpResponse<T>> result) {
        HttpResponse<?> given = answer instanceof HttpResponse ? (HttpResponse<?>) answer : null;
        if (given == null || !(given.body() instanceof byte[])) {
            throw badFallback(given == null ? answer : given.body(), "an HttpResponse whose body is a byte[]");
        }
        deliver(Response.unread(request, given, BodyPublishers.ofByteArray((byte[]) given.body())), BodyWatch.NONE,
                result);
    }

    private final class Attempt extends HttpAttempt<HttpResponse<T>> {
        /** Null if the request's body is in memory. */
        private volatile Upload upload;
        /** The client has taken the request, and found nothing wrong with it. */
        private volatile boolean accepted;

        /** A pushed response has a handler of its own, so the type of this one's body is nothing to it. */
        @Override
        @SuppressWarnings("unchecked")
        void send(Duration left) {
            upload = oneTimeBody(request).map(body -> new Upload(body, this::completeExceptionally)).orElse(null);
            Duration timeout = CANCELS || left == null ? null : left.plus(HEAD_START);
            HttpRequest outgoing = upload == null && timeout == null ? request : new Outgoing(upload, timeout);
            var exchange = owner.client.sendAsync(outgoing, info -> holdBody(),
                    (PushPromiseHandler<Flow.Publisher<List<ByteBuffer>>>) pushes);
            accepted = true;
            dropped.thenRun(() -> {
                completeExceptionally(new CancellationException("the request was given up"));
                exchange.cancel(true);
            });
            exchange.thenAccept(this::received).exceptionally(error -> {
                completeExceptionally(AsyncCall.unwrap(error));
                return null;
            });
        }

        private BodySubscriber<Flow.Publisher<List<ByteBuffer>>> holdBody() {
            BodySubscriber<Flow.Publisher<List<ByteBuffer>>> holder = BodySubscribers.ofPublisher();
            holder.getBody().thenAcceptBoth(dropped, (bytes, nothing) -> bytes.subscribe(new Refusal()));
            return holder;
        }

        private void received(HttpResponse<Flow.Publisher<List<ByteBuffer>>> head) {
            HttpRequest answered = head.previousResponse().isPresent() ? head.request() : request;
            Response<T> response = Response.unread(answered, head, head.body());
            if (REUSABLE_HANDLERS.contains(handler.getClass())) {
                Delivery.start(response, handler, BodyWatch.NONE, this);
            } else {
                complete(response);
            }
        }

        @Override
        int status(HttpResponse<T> response) {
            return response.statusCode();
        }

        @Override
        String retryAfter(HttpResponse<T> response) {
            return response.headers().firstValue("Retry-After").orElse(null);
        }

        @Override
        boolean isCallersFault(Exception error) {
            return !accepted || owner.isShutDown() || error instanceof RejectedExecutionException
                    || upload != null && upload.hasFailed()
                    || error instanceof HttpTimeoutException && waitsForCaller();
        }

        @Override
        boolean waitsForCaller() {
            return upload != null && upload.isAwaited();
        }
    }

    /** The request, with its body watched or its timeout cut. Either may be null. */
    private final class Outgoing extends HttpRequest {
        private final BodyPublisher body;
        private final Duration timeout;

        Outgoing(BodyPublisher body, Duration timeout) {
            this.body = body;
            this.timeout = timeout;
        }

        @Override
        public Optional<BodyPublisher> bodyPublisher() {
            return Optional.ofNullable(body).or(request::bodyPublisher);
        }

        @Override
        public Optional<Duration> timeout() {
            return Stream.concat(request.timeout().stream(), Stream.ofNullable(timeout)).min(Duration::compareTo);
        }

        @Override
        public String method() {
            return request.method();
        }

        @Override
        public boolean expectContinue() {
            return request.expectContinue();
        }

        @Override
        public URI uri() {
            return request.uri();
        }

        @Override
        public Optional<HttpClient.Version> version() {
            return request.version();
        }

        @Override
        public HttpHeaders headers() {
            return request.headers();
        }
    }

    /** Frees the connection of a body that nobody reads. A body that has a reader already turns this one away. */
    private static final class Refusal implements Flow.Subscriber<Object> {
        @Override
        public void onSubscribe(Flow.Subscription subscription) {
            subscription.cancel();
        }

        @Override
        public void onNext(Object piece) {}

        @Override
        public void onError(Throwable error) {}

        @Override
        public void onComplete() {}
    }
}
