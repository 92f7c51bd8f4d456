package libbreaker;

import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** A breaker's monitor, custom state and storage, called by the numbers that the core gives their methods. */
final class Extensions {
    private final String breaker;
    /** Each may be null. */
    private final CustomState state;
    private final Storage storage;
    private volatile Monitor monitor;

    private Extensions(BreakerBuilder builder) {
        breaker = builder.name;
        state = builder.state;
        storage = builder.storage;
        monitor = builder.monitor;
    }

    /** Null if there is none of the three, as for most breakers. */
    static Extensions of(BreakerBuilder builder) {
        boolean any = builder.state != null || builder.storage != null || builder.monitor != null;
        return any ? new Extensions(builder) : null;
    }

    /** Fills in what a {@code breaker_binding_t} says of them. */
    void declare(Struct binding) {
        binding.put32(Layout.BINDING_MONITOR_METHODS, monitor == null ? 0 : Header.MONITOR_METHOD_BITS);
        binding.put32(Layout.BINDING_FLAGS,
                (state == null ? 0 : Header.FLAG_STATE) | (storage == null ? 0 : Header.FLAG_STORAGE));
    }

    boolean hasStorage() {
        return storage != null;
    }

    void dropMonitor() {
        monitor = null;
    }

    void tellMonitor(int method, double millis, Exception error) {
        Monitor current = monitor;
        try {
            if (current != null) {
                callMonitor(current, method, millis, error);
            }
        } catch (Throwable thrown) {
            Warnings.threw("the monitor", breaker, thrown);
        }
    }

    private static void callMonitor(Monitor monitor, int method, double millis, Exception error) {
        if (method == Header.MONITOR_METHOD_LOG_SUCCESS) {
            monitor.logSuccess(millis);
        } else if (method == Header.MONITOR_METHOD_LOG_FAILURE) {
            monitor.logFailure(millis);
        } else if (method == Header.MONITOR_METHOD_LOG_OPENED) {
            monitor.logOpened();
        } else if (method == Header.MONITOR_METHOD_LOG_CLOSED) {
            monitor.logClosed();
        } else if (method == Header.MONITOR_METHOD_LOG_ERROR) {
            monitor.logError(error);
        }
    }

    /** Gives what the method returns, or null. */
    Object callState(int method, Object token, Exception error) {
        if (method == Header.STATE_METHOD_IS_OPENED) {
            return state.isOpened();
        } else if (method == Header.STATE_METHOD_CAN_PERFORM_HEALTH_CHECK) {
            return state.canPerformHealthCheck();
        } else if (method == Header.STATE_METHOD_GET_SUMMARY) {
            return state.getSummary();
        } else if (method == Header.STATE_METHOD_TRACK_START) {
            return state.trackRequestStart();
        } else if (method == Header.STATE_METHOD_TRACK_SUCCESS) {
            state.trackRequestSuccess(token);
        } else if (method == Header.STATE_METHOD_TRACK_FAILURE) {
            state.trackRequestFailure(token, error);
        } else if (method == Header.STATE_METHOD_TRACK_IGNORED) {
            state.trackRequestIgnored(token);
        } else if (method == Header.STATE_METHOD_TRACK_FALLBACK) {
            state.trackRequestFallback(error);
        } else if (method == Header.STATE_METHOD_RESET) {
            state.reset();
        }
        return null;
    }

    /** Writes the reply, and gives the exception that the storage threw, or null. */
    Exception doStorageJob(int method, long at, Buffer reply) {
        try {
            if (method == Header.STORAGE_METHOD_FAIL) {
                storage.fail(at);
            } else if (method == Header.STORAGE_METHOD_CLEAR) {
                storage.clear();
            } else {
                long[] failures = Objects.requireNonNull(storage.allSince(at), "allSince returned null");
                reply.setFailures(failures, storage.lastFailureTime().orElse(-1));
            }
            reply.setText(null);
            return null;
        } catch (Throwable thrown) {
            if (thrown instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
            reply.setText((thrown + "\0").getBytes(StandardCharsets.UTF_8));
            return thrown instanceof Exception ? (Exception) thrown : null;
        }
    }
}
