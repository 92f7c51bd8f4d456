package libbreaker;

import java.time.Duration;
import java.util.Optional;

/**
 * What gRPC means to a breaker. A code is the number of a status, and a pushback is the value of the trailer
 * {@code grpc-retry-pushback-ms}, or null if there is none.
 */
public final class GrpcRules {
    /** What a call counts as. */
    public enum Outcome {
        /** The server works, even if it said {@code NOT_FOUND}. */
        SUCCESS,
        /** The call counts against the server. */
        FAILURE,
        /** The call says nothing about the server. */
        IGNORED
    }

    private GrpcRules() {}

    /** What a call that ended with this code counts as. */
    public static Outcome outcome(int code) {
        switch (HttpRules.abi().breaker_grpc_outcome(code)) {
            case Header.OUTCOME_SUCCESS:
                return Outcome.SUCCESS;
            case Header.OUTCOME_FAILURE:
                return Outcome.FAILURE;
            default:
                return Outcome.IGNORED;
        }
    }

    /**
     * Whether a call may be sent again: only after {@code UNAVAILABLE}, and not after a negative or malformed pushback.
     * A call cannot be resent if its requests are a stream, or if the caller has had a response from it.
     */
    public static boolean mayRetry(int code, String pushback, boolean canResend) {
        return HttpRules.abi().breaker_grpc_may_retry(code, Native.received(pushback), Native.flag(canResend)) != 0;
    }

    /** The wait that a pushback asks for. Empty if it is null, negative or malformed. */
    public static Optional<Duration> retryAfter(String pushback) {
        return Optional.ofNullable(
                Native.duration(HttpRules.abi().breaker_grpc_retry_after(Native.received(pushback))));
    }
}
