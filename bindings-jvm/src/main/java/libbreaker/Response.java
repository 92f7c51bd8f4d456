package libbreaker;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Optional;
import java.util.concurrent.Flow;
import javax.net.ssl.SSLSession;

/** A response of the JDK's client, before or after the caller's handler has made a body of its bytes. */
final class Response<T> implements HttpResponse<T>, HttpResponse.ResponseInfo {
    /** The bytes, or null once a handler has them. Each piece is a buffer or a list of buffers. */
    final Flow.Publisher<?> unread;

    private final HttpRequest request;
    private final int status;
    private final HttpHeaders headers;
    /** What the rest is asked of. Null for a response that no server sent. */
    private final HttpResponse<?> origin;
    private final T body;

    Response(HttpRequest request, int status, HttpHeaders headers, HttpResponse<?> origin, Flow.Publisher<?> unread,
            T body) {
        this.request = request;
        this.status = status;
        this.headers = headers;
        this.origin = origin;
        this.unread = unread;
        this.body = body;
    }

    static <T> Response<T> unread(HttpRequest request, HttpResponse<?> origin, Flow.Publisher<?> bytes) {
        return new Response<>(request, origin.statusCode(), origin.headers(), origin, bytes, null);
    }

    Response<T> with(T made) {
        return new Response<>(request, status, headers, origin, null, made);
    }

    @Override
    public int statusCode() {
        return status;
    }

    @Override
    public HttpRequest request() {
        return request;
    }

    /** An earlier response never has a body, so its type is any. */
    @Override
    @SuppressWarnings("unchecked")
    public Optional<HttpResponse<T>> previousResponse() {
        return origin == null ? Optional.empty() : ((HttpResponse<T>) origin).previousResponse();
    }

    @Override
    public HttpHeaders headers() {
        return headers;
    }

    @Override
    public T body() {
        return body;
    }

    @Override
    public Optional<SSLSession> sslSession() {
        return origin == null ? Optional.empty() : origin.sslSession();
    }

    @Override
    public URI uri() {
        return origin == null ? request.uri() : origin.uri();
    }

    @Override
    public HttpClient.Version version() {
        return origin == null ? HttpClient.Version.HTTP_1_1 : origin.version();
    }

    @Override
    public String toString() {
        return "(" + request.method() + " " + uri() + ") " + status;
    }
}
