package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.Set;
import java.util.regex.Pattern;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.RejectedException;
import libbreaker.Rule;
import libbreaker.Snapshot;

/** Takes the steps of one case of tests/scenarios. */
final class Replay {
    private static final Set<String> CASE_FIELDS =
            Set.of("name", "options", "steps", "sync", "monitor", "storage", "custom_state");
    private static final Map<String, Set<String>> STEP_FIELDS = Map.of(
            "failure", Set.of("retry_after"),
            "call", Set.of("times", "retry_after"),
            "rejected", Set.of("times", "retry_after"),
            "execute", Set.of("attempts", "timeout", "retries", "retry_after", "fallback", "command"),
            "finish", Set.of("with", "attempt"),
            "expect", Set.of("status", "began", "ended", "reason", "error", "stopped"),
            "listen", Set.of("as", "then"),
            "nested", Set.of("remaining"));
    private static final Duration TICK = Duration.ofMillis(10);

    private final ManualClock clock = new ManualClock();
    private final Map<String, Permit> permits = new HashMap<>();
    private final Map<String, ScriptedCall> calls = new HashMap<>();
    private final List<String> events = new ArrayList<>();
    private final OrderLog log = new OrderLog();
    private final Breaker breaker;
    private final boolean sync;

    private Replay(JsonObject scenario, boolean sync) {
        this.sync = sync;
        allowOnly(scenario, CASE_FIELDS);
        breaker = log.build(scenario, apply(scenario.getAsJsonObject("options"), Breaker.builder("scenario"))
                .clock(clock).ignore(List.of(IllegalStateException.class)).failIf("bad_value"::equals));
        for (Event.Kind kind : List.of(Event.Kind.OPENED, Event.Kind.HALF_OPENED, Event.Kind.CLOSED)) {
            breaker.on(kind, event -> events.add(event.kind().toString()));
        }
    }

    static void run(JsonObject scenario, boolean sync) {
        Replay replay = new Replay(scenario, sync);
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
        Set<String> fields = new HashSet<>(STEP_FIELDS.getOrDefault(verb, Set.of()));
        fields.add(verb);
        allowOnly(step, fields);
        for (int left = step.has("times") ? step.get("times").getAsInt() : 1; left > 0; left--) {
            take(verb, value, step);
        }
    }

    private void take(String verb, JsonElement value, JsonObject step) throws Exception {
        switch (verb) {
            case "at":
                advanceTo(duration(value));
                break;
            case "jump":
                clock.advance(duration(value));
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
                calls.put(value.getAsString(), new ScriptedCall(breaker, clock, log, step, sync));
                break;
            case "finish":
                calls.get(value.getAsString()).finish(step);
                break;
            case "cancel":
                calls.get(value.getAsString()).cancel();
                break;
            case "expect":
                calls.get(value.getAsString()).expect(step);
                break;
            case "listen":
                log.listen(step);
                break;
            case "log":
                assertEquals(texts(value.getAsJsonArray()), log.take());
                break;
            case "record_fallback":
                breaker.recordFallback(log.numbered(new Busy(null), 1));
                break;
            case "nested":
                assertEquals(Optional.ofNullable(duration(step.get("remaining"))), nest(value.getAsJsonArray(), 0));
                break;
            default:
                throw new AssertionError("unknown step");
        }
    }

    private void advanceTo(Duration time) {
        while (clock.now().compareTo(time) < 0) {
            Duration left = time.minus(clock.now());
            clock.advance(calls.isEmpty() || left.compareTo(TICK) < 0 ? left : TICK);
        }
    }

    private Optional<Duration> nest(JsonArray timeouts, int depth) throws Exception {
        return depth == timeouts.size()
                ? Breaker.remaining()
                : breaker.withTimeout(duration(timeouts.get(depth))).execute(() -> nest(timeouts, depth + 1));
    }

    private void settle(Permit permit, String outcome, JsonObject step) {
        Runnable fail = () -> permit.failure(log.numbered(new Busy(null), 1), duration(step.get("retry_after")));
        Map.<String, Runnable>of("success", permit::success, "ignore", permit::ignore, "failure", fail)
                .get(outcome).run();
    }

    static void allowOnly(JsonObject object, Set<String> known) {
        object.keySet().forEach(field -> assertTrue(known.contains(field), "unknown field " + field));
    }

    private static void compare(JsonObject expected, Snapshot snapshot) throws ReflectiveOperationException {
        for (var field : expected.entrySet()) {
            String name = Pattern.compile("_(.)").matcher(field.getKey())
                    .replaceAll(match -> match.group(1).toUpperCase());
            Object actual = Snapshot.class.getMethod(name).invoke(snapshot);
            JsonElement value = field.getValue();
            if (actual instanceof OptionalLong) {
                assertEquals(value.isJsonNull() ? OptionalLong.empty() : OptionalLong.of(value.getAsLong()),
                        actual, name);
            } else if (actual instanceof OptionalDouble) {
                assertEquals(value.isJsonNull() ? OptionalDouble.empty() : OptionalDouble.of(value.getAsDouble()),
                        actual, name);
            } else if (name.equals("rule")) {
                assertEquals(value.isJsonNull() ? null : value.getAsString(),
                        snapshot.rule().map(Rule::toString).orElse(null), name);
            } else if (actual instanceof Optional) {
                assertEquals(Optional.ofNullable(duration(value)), actual, name);
            } else {
                assertEquals(value.getAsString(), actual.toString(), name);
            }
        }
    }

    static Duration duration(JsonElement value) {
        if (value == null || value.isJsonNull()) {
            return null;
        }
        String text = value.getAsString();
        long unit = Map.of("", 1, "ms", 1, "s", 1000, "min", 60_000, "h", 3_600_000).get(text.replaceAll("\\d", ""));
        return Duration.ofMillis(Long.parseLong(text.replaceAll("\\D", "")) * unit);
    }

    static List<String> texts(JsonArray array) {
        List<String> texts = new ArrayList<>();
        array.forEach(element -> texts.add(element.getAsString()));
        return texts;
    }
}
