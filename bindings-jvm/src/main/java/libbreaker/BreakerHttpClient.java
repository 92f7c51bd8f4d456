package libbreaker;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.net.Authenticator;
import java.net.CookieHandler;
import java.net.ProxySelector;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandler;
import java.net.http.HttpResponse.PushPromiseHandler;
import java.net.http.WebSocket;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;

/**
 * An {@link HttpClient} that sends through another, with a breaker for each origin. Network errors, bodies that are
 * cut, 408, 429 and 5xx are its failures. The caller gets the server's response, failed or not.
 *
 * <pre>{@code
 * HttpClient client = BreakerHttpClient.builder(HttpClient.newHttpClient())
 *         .options(options -> options.timeout(Duration.ofSeconds(2)).retries(2))
 *         .build();
 * }</pre>
 */
public final class BreakerHttpClient extends HttpClient {
    /** Only then can a client be shut down. */
    private static final boolean HAS_LIFECYCLE = Runtime.version().feature() >= 21;

    final HttpClient client;

    private final Registry registry;
    private final Function<? super HttpRequest, String> key;
    private final AdapterOptions options;
    /** May be null. */
    private final BiFunction<? super HttpRequest, ? super Exception, HttpResponse<byte[]>> fallback;
    private volatile boolean shutDown;

    /** The settings of a {@link BreakerHttpClient}. */
    public static final class Builder {
        private final HttpClient client;
        private Registry registry;
        private Function<? super HttpRequest, String> key = request -> HttpRules.breakerName(request.uri().toString());
        private Consumer<BreakerBuilder> options = none -> {};
        private BiFunction<? super HttpRequest, ? super Exception, HttpResponse<byte[]>> fallback;

        private Builder(HttpClient client) {
            this.client = Objects.requireNonNull(client, "client");
        }

        /** Holds the breakers, for events, metrics and configuration by name. By default a private one. */
        public Builder registry(Registry registry) {
            this.registry = Objects.requireNonNull(registry, "registry");
            return this;
        }

        /** Names the breaker for a request. By default that is its origin. */
        public Builder key(Function<? super HttpRequest, String> key) {
            this.key = Objects.requireNonNull(key, "key");
            return this;
        }

        /**
         * Sets the options of each breaker that the client makes. One that is in the registry keeps its own. A
         * {@code fallback} among them serves this client's requests, and no others.
         */
        public Builder options(Consumer<BreakerBuilder> options) {
            this.options = Objects.requireNonNull(options, "options");
            return this;
        }

        /**
         * Answers a request that failed, timed out or was rejected. The bytes of its response go through the caller's
         * handler. If it gives null, the caller gets the failed response or the error.
         */
        public Builder fallback(BiFunction<? super HttpRequest, ? super Exception, HttpResponse<byte[]>> fallback) {
            this.fallback = Objects.requireNonNull(fallback, "fallback");
            return this;
        }

        /** Makes the client. With no registry of yours, whose defaults could complete them, it checks the options. */
        public BreakerHttpClient build() {
            if (registry == null) {
                new Registry().get("http", options);
            }
            return new BreakerHttpClient(this);
        }
    }

    private BreakerHttpClient(Builder builder) {
        client = builder.client;
        registry = builder.registry != null ? builder.registry : new Registry();
        key = builder.key;
        options = new AdapterOptions(builder.options);
        fallback = builder.fallback;
    }

    /** Starts on a client that sends through this one. */
    public static Builder builder(HttpClient client) {
        return new Builder(client);
    }

    /** Makes a response for a fallback to give. */
    public static HttpResponse<byte[]> response(
            HttpRequest request, int status, Map<String, List<String>> headers, byte[] body) {
        return new Response<>(Objects.requireNonNull(request, "request"), status,
                HttpHeaders.of(headers, (name, value) -> true), null, null, Objects.requireNonNull(body, "body"));
    }

    /** The registry that holds its breakers. */
    public Registry registry() {
        return registry;
    }

    Breaker breakerFor(HttpRequest request) {
        return options.breakerIn(registry, Objects.requireNonNull(key.apply(request), "the key function gave null"));
    }

    /** Null leaves it to the breaker's own. */
    Fallback<?> fallbackFor(HttpRequest request) {
        return fallback == null ? options.fallback : error -> {
            Object answer = fallback.apply(request, error);
            if (answer == null && !(error instanceof FailedResultException)) {
                throw error;
            }
            return answer != null ? answer : ((FailedResultException) error).value();
        };
    }

    /**
     * {@inheritDoc}
     *
     * @throws java.net.http.HttpTimeoutException also if the breaker's time limit passes
     * @throws RejectedException if the breaker refuses the request
     */
    @Override
    public <T> HttpResponse<T> send(HttpRequest request, BodyHandler<T> handler)
            throws IOException, InterruptedException {
        try {
            return call(request, handler, null, new CallerThread()).send(Header.FLAG_HEDGES);
        } catch (UncheckedIOException fromAPublisherOrHandler) {
            throw fromAPublisherOrHandler.getCause();
        }
    }

    @Override
    public <T> CompletableFuture<HttpResponse<T>> sendAsync(HttpRequest request, BodyHandler<T> handler) {
        return sendAsync(request, handler, null);
    }

    @Override
    public <T> CompletableFuture<HttpResponse<T>> sendAsync(
            HttpRequest request, BodyHandler<T> handler, PushPromiseHandler<T> pushes) {
        return call(request, handler, pushes, null).sendAsync(Header.FLAG_HEDGES);
    }

    private <T> ClientCall<T> call(
            HttpRequest request, BodyHandler<T> handler, PushPromiseHandler<T> pushes, CallerThread caller) {
        return new ClientCall<>(this, Objects.requireNonNull(request, "request"),
                Objects.requireNonNull(handler, "handler"), pushes, caller);
    }

    /** Refuses, since a WebSocket would have no breaker. */
    @Override
    public WebSocket.Builder newWebSocketBuilder() {
        throw new UnsupportedOperationException("a WebSocket has no breaker; open it on the wrapped client");
    }

    // From Java 21 on, the next five override methods of HttpClient. Before that they do nothing.

    /** Closes the wrapped client, and leaves the registry open. */
    public void close() {
        stop("close");
    }

    /** Has the wrapped client take no more requests. */
    public void shutdown() {
        stop("shutdown");
    }

    /** Has the wrapped client give up its requests. */
    public void shutdownNow() {
        stop("shutdownNow");
    }

    /** Waits for the wrapped client to end, and says whether it has. */
    public boolean awaitTermination(Duration duration) throws InterruptedException {
        Objects.requireNonNull(duration, "duration");
        return !HAS_LIFECYCLE || (Boolean) forward("awaitTermination", duration);
    }

    /** Whether the wrapped client has ended. */
    public boolean isTerminated() {
        return HAS_LIFECYCLE && (Boolean) forward("isTerminated");
    }

    /** Whether requests fail because the caller has ended the client. */
    boolean isShutDown() {
        return shutDown || isTerminated();
    }

    private void stop(String method) {
        if (HAS_LIFECYCLE) {
            shutDown = true;
            forward(method);
        }
    }

    private Object forward(String method, Object... arguments) {
        try {
            Class<?>[] types = Stream.of(arguments).map(Object::getClass).toArray(Class<?>[]::new);
            return HttpClient.class.getMethod(method, types).invoke(client, arguments);
        } catch (InvocationTargetException thrown) {
            throw Call.<RuntimeException>rethrow(thrown.getCause());
        } catch (ReflectiveOperationException missing) {
            throw new AssertionError(missing);
        }
    }

    @Override
    public Optional<CookieHandler> cookieHandler() {
        return client.cookieHandler();
    }

    @Override
    public Optional<Duration> connectTimeout() {
        return client.connectTimeout();
    }

    @Override
    public Redirect followRedirects() {
        return client.followRedirects();
    }

    @Override
    public Optional<ProxySelector> proxy() {
        return client.proxy();
    }

    @Override
    public SSLContext sslContext() {
        return client.sslContext();
    }

    @Override
    public SSLParameters sslParameters() {
        return client.sslParameters();
    }

    @Override
    public Optional<Authenticator> authenticator() {
        return client.authenticator();
    }

    @Override
    public Version version() {
        return client.version();
    }

    @Override
    public Optional<java.util.concurrent.Executor> executor() {
        return client.executor();
    }
}
