package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.regex.Pattern;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.Event;
import libbreaker.Executor;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.RejectedException;
import libbreaker.Result;
import libbreaker.Snapshot;

/** Takes the steps of one case of tests/scenarios. */
final class Replay {
    private final ManualClock clock = new ManualClock();
    private final Map<String, Permit> permits = new HashMap<>();
    private final Map<String, Scripted> calls = new HashMap<>();
    private final List<String> events = new ArrayList<>();
    private final Breaker breaker;
    private final boolean sync;

    private Replay(JsonObject options, boolean sync) {
        this.sync = sync;
        breaker = apply(options, Breaker.builder("scenario")).clock(clock)
                .ignore(List.of(IllegalStateException.class)).failIf("bad_value"::equals).build();
        for (Event.Kind kind : List.of(Event.Kind.OPENED, Event.Kind.HALF_OPENED, Event.Kind.CLOSED)) {
            breaker.on(kind, event -> events.add(event.kind().toString()));
        }
    }

    static void run(JsonObject scenario, boolean sync) {
        Replay replay = new Replay(scenario.getAsJsonObject("options"), sync);
        for (JsonElement step : scenario.getAsJsonArray("steps")) {
            try {
                replay.take(step.getAsJsonObject());
            } catch (AssertionError | Exception error) {
                throw new AssertionError("at " + step + ": " + error, error);
            }
        }
    }

    static BreakerBuilder apply(JsonObject options, BreakerBuilder builder) {
        options.entrySet().forEach(option -> {
            var value = option.getValue().getAsJsonPrimitive();
            builder.option(option.getKey(),
                    value.isNumber() ? value.getAsNumber() : value.isBoolean()
                            ? value.getAsBoolean() : value.getAsString());
        });
        return builder;
    }

    private void take(JsonObject step) throws Exception {
        String verb = step.keySet().iterator().next();
        JsonElement value = step.get(verb);
        for (int left = step.has("times") ? step.get("times").getAsInt() : 1; left > 0; left--) {
            take(verb, value, step);
        }
    }

    private void take(String verb, JsonElement value, JsonObject step) throws Exception {
        switch (verb) {
            case "at":
                clock.advance(Duration.ofMillis(Math.max(0, value.getAsLong() - clock.now().toMillis())));
                break;
            case "start":
                permits.put(value.getAsString(), breaker.start());
                break;
            case "success":
            case "failure":
            case "ignore":
                settle(permits.get(value.getAsString()), verb, step);
                break;
            case "call":
                settle(breaker.start(), value.getAsString(), step);
                break;
            case "rejected":
                RejectedException rejection = assertThrows(RejectedException.class, breaker::start);
                assertEquals(value.getAsString(), rejection.reason().toString());
                if (step.has("retry_after")) {
                    assertEquals(duration(step.get("retry_after")), rejection.retryAfter().orElse(null));
                }
                break;
            case "state":
                assertEquals(value.getAsString(), breaker.state().toString());
                break;
            case "events":
                assertEquals(texts(value.getAsJsonArray()), events);
                events.clear();
                break;
            case "snapshot":
                compare(value.getAsJsonObject(), breaker.snapshot());
                break;
            case "configure":
                breaker.configure(builder -> apply(value.getAsJsonObject(), builder));
                break;
            case "reset":
                breaker.reset();
                break;
            case "trip":
                breaker.trip(duration(value));
                break;
            case "execute":
                calls.put(value.getAsString(), new Scripted(step));
                break;
            case "finish":
                calls.get(value.getAsString()).end(step.get("with").getAsString());
                break;
            case "cancel":
                calls.get(value.getAsString()).answer.cancel(true);
                break;
            case "expect":
                calls.get(value.getAsString()).expect(step);
                break;
            default:
                throw new AssertionError("unknown step");
        }
    }

    private static void settle(Permit permit, String outcome, JsonObject step) {
        Map.<String, Runnable>of("success", permit::success, "ignore", permit::ignore,
                "failure", () -> permit.failure(null, duration(step.get("retry_after")))).get(outcome).run();
    }

    private static void compare(JsonObject expected, Snapshot snapshot) throws ReflectiveOperationException {
        for (var field : expected.entrySet()) {
            String name = Pattern.compile("_(.)").matcher(field.getKey())
                    .replaceAll(match -> match.group(1).toUpperCase());
            Object actual = Snapshot.class.getMethod(name).invoke(snapshot);
            if (actual instanceof Optional) {
                assertEquals(Optional.ofNullable(duration(field.getValue())), actual, name);
            } else {
                assertEquals(field.getValue().getAsString(), actual.toString(), name);
            }
        }
    }

    private static Duration duration(JsonElement value) {
        if (value == null || value.isJsonNull()) {
            return null;
        }
        String text = value.getAsString();
        long unit = Map.of("", 1, "ms", 1, "s", 1000, "min", 60_000, "h", 3_600_000).get(text.replaceAll("\\d", ""));
        return Duration.ofMillis(Long.parseLong(text.replaceAll("\\D", "")) * unit);
    }

    private static List<String> texts(JsonArray array) {
        List<String> texts = new ArrayList<>();
        array.forEach(element -> texts.add(element.getAsString()));
        return texts;
    }

    /** A whole call whose target follows a script. */
    private final class Scripted {
        private final List<String> began = new ArrayList<>();
        private final Map<Integer, Exception> errors = new HashMap<>();
        private final List<String> script;
        private final Duration retryAfter;
        private final CompletableFuture<?> answer;
        private CompletableFuture<String> attempt;
        private long ended = -1;

        Scripted(JsonObject step) throws Exception {
            script = texts(step.getAsJsonArray("attempts"));
            retryAfter = duration(step.get("retry_after"));
            Executor executor = step.has("timeout") ? breaker.withTimeout(duration(step.get("timeout"))) : breaker;
            if (sync) {
                answer = new CompletableFuture<>().completeAsync(() -> runSync(executor, step), Runnable::run);
            } else if (step.has("fallback")) {
                answer = executor.executeAsync(this::begin, error -> CompletableFuture.completedFuture("fallback"));
            } else {
                answer = executor.tryExecuteAsync(this::begin);
            }
            answer.whenComplete((value, error) -> ended = clock.now().toMillis());
        }

        private Object runSync(Executor executor, JsonObject step) {
            try {
                return step.has("fallback")
                        ? executor.execute(this::beginSync, error -> "fallback")
                        : executor.tryExecute(this::beginSync);
            } catch (Exception error) {
                throw new CompletionException(error);
            }
        }

        private String beginSync() throws Exception {
            if (begin().isCompletedExceptionally()) {
                throw errors.get(began.size());
            }
            return attempt.join();
        }

        private CompletableFuture<String> begin() {
            began.add(Long.toString(clock.now().toMillis()));
            attempt = new CompletableFuture<>();
            end(script.get(Math.min(began.size(), script.size()) - 1));
            return attempt;
        }

        void end(String how) {
            if (how.equals("failure") || how.equals("ignore")) {
                errors.put(began.size(), how.equals("ignore") ? new IllegalStateException() : new Busy(retryAfter));
                attempt.completeExceptionally(errors.get(began.size()));
            } else if (!how.equals("hang")) {
                attempt.complete(how);
            }
        }

        void expect(JsonObject step) {
            Object got = answer.handle((value, error) -> error == null ? value : error).getNow("pending");
            Throwable error = got instanceof Result ? ((Result<?>) got).error() : null;
            String status = got instanceof Result ? ((Result<?>) got).status().toString() : got.toString();
            if (got instanceof Throwable) {
                error = ((Throwable) got).getCause() == null ? (Throwable) got : ((Throwable) got).getCause();
                status = answer.isCancelled() ? "cancelled" : "failed";
            }
            if (step.has("status")) {
                assertEquals(step.get("status").getAsString(), status.equals("success") ? "ok" : status);
            }
            if (step.has("began")) {
                assertEquals(texts(step.getAsJsonArray("began")), began);
            }
            if (step.has("ended")) {
                assertEquals(step.get("ended").getAsLong(), ended);
            }
            if (step.has("reason")) {
                assertEquals(step.get("reason").getAsString(), ((RejectedException) error).reason().toString());
            }
            if (step.has("error")) {
                assertSame(errors.get(step.get("error").getAsInt()), error);
            }
        }
    }
}
