package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CallTimeoutException;
import libbreaker.CustomState;
import libbreaker.Event;
import libbreaker.FailedResultException;
import libbreaker.MemoryStorage;
import libbreaker.Monitor;
import libbreaker.RejectedException;
import libbreaker.Storage;

/** The one log that a scenario's listeners, monitor, custom state and storage write to. */
final class OrderLog {
    private final List<String> lines = new ArrayList<>();
    private final Map<Exception, Integer> numbers = new IdentityHashMap<>();
    private Breaker breaker;

    /** Gives the breaker what the case asks for. */
    Breaker build(JsonObject scenario, BreakerBuilder builder) {
        breaker = builder.monitor(scenario.has("monitor") ? new LoggingMonitor() : null)
                .storage(scenario.has("storage") ? new LoggingStorage() : null)
                .state(scenario.has("custom_state") ? new LoggingState(scenario.getAsJsonObject("custom_state")) : null)
                .build();
        return breaker;
    }

    void listen(JsonObject step) {
        String prefix = step.has("as") ? step.get("as").getAsString() + ":" : "";
        AtomicBoolean resets = new AtomicBoolean(step.has("then"));
        if (step.has("then")) {
            assertEquals("reset", step.get("then").getAsString());
        }
        for (String kind : Replay.texts(step.getAsJsonArray("listen"))) {
            breaker.on(Event.Kind.valueOf(kind.toUpperCase(Locale.ROOT)), event -> {
                String command = event.command().map(name -> " command=" + name).orElse("");
                write(prefix + event.kind() + command, event.error().orElse(null));
                if (resets.getAndSet(false)) {
                    breaker.reset();
                }
            });
        }
    }

    Exception numbered(Exception error, int attempt) {
        numbers.put(error, attempt);
        return error;
    }

    void write(String line, Exception error) {
        lines.add(error == null ? line : line + " error=" + describe(error));
    }

    private String describe(Exception error) {
        if (error instanceof RejectedException) {
            return "rejection";
        }
        if (error instanceof CallTimeoutException) {
            return "timeout";
        }
        return error instanceof FailedResultException ? "bad_value" : String.valueOf(numbers.get(error));
    }

    /** The lines written since the last time. */
    List<String> take() {
        List<String> taken = List.copyOf(lines);
        lines.clear();
        return taken;
    }

    private final class LoggingMonitor implements Monitor {
        @Override
        public void logSuccess(double millis) {
            lines.add("log_success");
        }

        @Override
        public void logFailure(double millis) {
            lines.add("log_failure");
        }

        @Override
        public void logOpened() {
            lines.add("log_opened");
        }

        @Override
        public void logClosed() {
            lines.add("log_closed");
        }

        @Override
        public void logError(Exception error) {
            write("log_error", error);
        }
    }

    private final class LoggingStorage implements Storage {
        private final Storage memory = new MemoryStorage();

        @Override
        public void fail(long at) throws Exception {
            lines.add("storage_fail");
            memory.fail(at);
        }

        @Override
        public void clear() throws Exception {
            lines.add("storage_clear");
            memory.clear();
        }

        @Override
        public long[] allSince(long at) throws Exception {
            return memory.allSince(at);
        }

        @Override
        public OptionalLong lastFailureTime() throws Exception {
            return memory.lastFailureTime();
        }
    }

    private final class LoggingState implements CustomState {
        private final JsonObject spec;
        private int failures;
        private boolean reading;

        LoggingState(JsonObject spec) {
            Replay.allowOnly(spec, Set.of("opens_after", "reads_breaker", "throws"));
            this.spec = spec;
        }

        /** What each method does first. A fault here is logged, since the breaker would swallow it. */
        private void enter(String method) {
            if (spec.has("reads_breaker") && breaker != null) {
                if (reading) {
                    lines.add("reentered " + method);
                    return;
                }
                reading = true;
                try {
                    breaker.state();
                    breaker.snapshot();
                    breaker.summary();
                } catch (RuntimeException error) {
                    lines.add("could not read in " + method + ": " + error);
                } finally {
                    reading = false;
                }
            }
            if (spec.has("throws") && spec.get("throws").getAsString().equals(method)) {
                throw new ArithmeticException("thrown on purpose by " + method);
            }
        }

        private void track(String method, Exception error) {
            enter(method);
            write(method, error);
        }

        @Override
        public boolean isClosed() {
            return !isOpened();
        }

        @Override
        public boolean isOpened() {
            enter("is_opened");
            return failures >= spec.get("opens_after").getAsInt();
        }

        @Override
        public boolean canPerformHealthCheck() {
            enter("can_perform_health_check");
            return false;
        }

        @Override
        public String getSummary() {
            enter("get_summary");
            return "custom";
        }

        @Override
        public void reset() {
            enter("reset");
            lines.add("state_reset");
            failures = 0;
        }

        @Override
        public Object trackRequestStart() {
            track("track_start", null);
            return null;
        }

        @Override
        public void trackRequestSuccess(Object token) {
            track("track_success", null);
        }

        @Override
        public void trackRequestFailure(Object token, Exception error) {
            track("track_failure", error);
            failures++;
        }

        @Override
        public void trackRequestIgnored(Object token) {
            track("track_ignored", null);
        }

        @Override
        public void trackRequestFallback(Exception error) {
            track("track_fallback", error);
        }
    }
}
