package libbreaker;

import java.time.Duration;
import java.util.Objects;
import java.util.Optional;

/** What HTTP means to a breaker. These are the rules of every adapter, for a client that has none. */
public final class HttpRules {
    private HttpRules() {}

    /** Whether a response with this status counts against the server: 408, 429 and 500 to 599 do. */
    public static boolean isFailure(int status) {
        return abi().breaker_http_is_failure(status) != 0;
    }

    /**
     * Whether a request may be sent a second time: its method is idempotent or it has an {@code Idempotency-Key}
     * header, and its body, if it has one, can be sent again.
     */
    public static boolean mayRetry(String method, boolean hasIdempotencyKey, boolean canResendBody) {
        return abi().breaker_http_may_retry(Native.received(Objects.requireNonNull(method, "method")),
                Native.flag(hasIdempotencyKey), Native.flag(canResendBody)) != 0;
    }

    /** The wait that a {@code Retry-After} header asks for, in seconds or by a date. Empty if null or malformed. */
    public static Optional<Duration> retryAfter(String header) {
        return Optional.ofNullable(Native.duration(abi().breaker_http_retry_after(Native.received(header))));
    }

    /** The name that the adapters give the breaker for a URL: its origin, without credentials. */
    public static String breakerName(String url) {
        byte[] text = Native.received(Objects.requireNonNull(url, "url"));
        return Native.madeText(null, out -> abi().breaker_http_breaker_name(text, out));
    }

    /** A rule may be a program's first use of the library. */
    static Abi abi() {
        if (!Startup.isDone()) {
            Startup.prepare();
        }
        return Native.abi();
    }
}
