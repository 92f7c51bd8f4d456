package libbreaker.spring;

import java.io.IOException;
import java.io.InputStream;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import libbreaker.BreakerBuilder;
import libbreaker.HttpAdapter;
import libbreaker.HttpRules;
import libbreaker.Registry;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpRequest;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/**
 * Protects a {@code RestClient} or a {@code RestTemplate}, with a breaker for each origin. Network errors, bodies that
 * are cut, 408, 429 and 5xx are its failures.
 *
 * <p>Add it after the other interceptors. Those that follow it run on another thread when an attempt has a time limit,
 * and older versions of Spring skip them in a retry.
 */
public final class BreakerInterceptor implements ClientHttpRequestInterceptor {
    private final Registry registry;
    private final Function<? super HttpRequest, String> key;
    private final Adapter adapter;

    /** With breakers that are named by origin, and take their options from the registry. */
    public BreakerInterceptor(Registry registry) {
        this(registry, request -> HttpRules.breakerName(request.getURI().toString()));
    }

    /** The same, with a function that names the breaker for a request. */
    public BreakerInterceptor(Registry registry, Function<? super HttpRequest, String> key) {
        this(registry, key, none -> {});
    }

    /**
     * The same, with options for each breaker that it makes. A {@code fallback} among them serves only this
     * interceptor's requests, and must give a {@link ClientHttpResponse}.
     */
    public BreakerInterceptor(
            Registry registry, Function<? super HttpRequest, String> key, Consumer<BreakerBuilder> options) {
        this.registry = Objects.requireNonNull(registry, "registry");
        this.key = Objects.requireNonNull(key, "key");
        adapter = new Adapter(options);
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        String name = Objects.requireNonNull(key.apply(request), "the key function gave null");
        boolean hasKey = request.getHeaders().getFirst("Idempotency-Key") != null;
        boolean mayRetry = HttpRules.mayRetry(request.getMethod().name(), hasKey, true);
        return adapter.send(adapter.breaker(registry, name), mayRetry, () -> {
            ClientHttpResponse response = execution.execute(request, body);
            // After an upload HttpURLConnection has yet to get the headers, and a release would wait for them too.
            response.getStatusCode();
            return response;
        });
    }

    private static final class Adapter extends HttpAdapter<ClientHttpResponse> {
        Adapter(Consumer<BreakerBuilder> options) {
            super(ClientHttpResponse.class, options);
        }

        @Override
        protected int status(ClientHttpResponse response) throws IOException {
            return response.getStatusCode().value();
        }

        @Override
        protected String header(ClientHttpResponse response, String name) {
            return response.getHeaders().getFirst(name);
        }

        @Override
        protected ClientHttpResponse watchBody(ClientHttpResponse response, UnaryOperator<InputStream> watch) {
            return new Watched(response, watch);
        }

        /** Spring's {@code close} reads the body to its end, unless that is closed already. */
        @Override
        protected void release(ClientHttpResponse response) throws IOException {
            try (response) {
                response.getBody().close();
            }
        }
    }

    private record Watched(ClientHttpResponse real, UnaryOperator<InputStream> watch) implements ClientHttpResponse {
        /** Asked of the real one each time, since a response that Spring has buffered starts again. */
        @Override
        public InputStream getBody() throws IOException {
            return watch.apply(real.getBody());
        }

        @Override
        public HttpStatusCode getStatusCode() throws IOException {
            return real.getStatusCode();
        }

        @Override
        public String getStatusText() throws IOException {
            return real.getStatusText();
        }

        @Override
        public HttpHeaders getHeaders() {
            return real.getHeaders();
        }

        @Override
        public void close() {
            real.close();
        }
    }
}
