package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;

import com.google.gson.JsonObject;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import libbreaker.Breaker;
import libbreaker.Executor;
import libbreaker.Fallback;
import libbreaker.InjectedException;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.RejectedException;
import libbreaker.Result;

/** A scenario's whole call, whose target follows a script. */
final class ScriptedCall {
    private final List<String> began = new ArrayList<>();
    private final List<CompletableFuture<String>> attempts = new ArrayList<>();
    private final Map<Integer, Exception> errors = new HashMap<>();
    private final Breaker breaker;
    private final ManualClock clock;
    private final OrderLog log;
    private final List<String> script;
    private final Duration timeout;
    private final Duration retryAfter;
    private final CompletableFuture<?> answer;
    private long ended = -1;

    ScriptedCall(Breaker breaker, ManualClock clock, OrderLog log, JsonObject step, boolean sync) {
        this.breaker = breaker;
        this.clock = clock;
        this.log = log;
        script = Replay.texts(step.getAsJsonArray("attempts"));
        retryAfter = Replay.duration(step.get("retry_after"));
        timeout = Replay.duration(step.get("timeout"));
        Executor executor = step.has("timeout") ? breaker.withTimeout(timeout) : breaker;
        executor = step.has("retries") ? executor.withRetries(step.get("retries").getAsInt()) : executor;
        Executor view = step.has("command") ? executor.withCommand(step.get("command").getAsString()) : executor;
        Fallback<String> fallback = step.has("fallback") ? fallback(step.get("fallback").getAsString()) : null;
        if (sync) {
            answer = new CompletableFuture<>().completeAsync(() -> runSync(view, fallback), Runnable::run);
        } else if (fallback != null) {
            answer = view.executeAsync(this::begin, error -> CompletableFuture.completedFuture(fallback.apply(error)));
        } else {
            answer = view.tryExecuteAsync(this::begin);
        }
        answer.whenComplete((value, error) -> ended = clock.now().toMillis());
    }

    private Fallback<String> fallback(String kind) {
        boolean rethrows = Map.of("true", false, "rethrows", true).get(kind);
        return error -> {
            log.write("run_fallback", error);
            if (rethrows) {
                throw error;
            }
            return "fallback";
        };
    }

    private Object runSync(Executor executor, Fallback<String> fallback) {
        try {
            return fallback != null
                    ? executor.execute(this::beginSync, fallback)
                    : executor.tryExecute(this::beginSync);
        } catch (Exception error) {
            throw new CompletionException(error);
        }
    }

    void cancel() {
        answer.cancel(true);
    }

    private String beginSync() throws Exception {
        CompletableFuture<String> attempt = begin();
        if (attempt.isCompletedExceptionally()) {
            throw errors.get(began.size());
        }
        return attempt.join();
    }

    private CompletableFuture<String> begin() {
        began.add(Long.toString(clock.now().toMillis()));
        CompletableFuture<String> attempt = new CompletableFuture<>();
        attempts.add(attempt);
        end(attempts.size(), script.get(Math.min(began.size(), script.size()) - 1));
        return attempt;
    }

    void finish(JsonObject step) {
        end(step.has("attempt") ? step.get("attempt").getAsInt() : attempts.size(), step.get("with").getAsString());
    }

    private void end(int number, String how) {
        CompletableFuture<String> attempt = attempts.get(number - 1);
        try {
            if (!how.equals("hang")) {
                attempt.complete(act(how));
            }
        } catch (Exception error) {
            errors.put(number, log.numbered(error, number));
            attempt.completeExceptionally(error);
        }
    }

    private String act(String how) throws Exception {
        switch (how) {
            case "late_failure":
                clock.advance(timeout);
                throw new Busy(retryAfter);
            case "failure":
                throw new Busy(retryAfter);
            case "ignore":
                throw new IllegalStateException();
            case "refused":
                Breaker other = Breaker.builder("other").clock(clock)
                        .mode(retryAfter == null ? Mode.FORCE_OPEN : Mode.ENFORCE).build();
                other.trip(retryAfter);
                return other.execute(() -> "success");
            case "nested":
                return breaker.execute(() -> "success");
            default:
                return how;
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
            assertEquals(Replay.texts(step.getAsJsonArray("began")), began);
        }
        if (step.has("ended")) {
            assertEquals(step.get("ended").getAsLong(), ended);
        }
        if (step.has("reason")) {
            assertEquals(step.get("reason").getAsString(), ((RejectedException) error).reason().toString());
        }
        if (step.has("error") && step.get("error").getAsString().equals("injected")) {
            assertInstanceOf(InjectedException.class, error);
        } else if (step.has("error")) {
            assertSame(errors.get(step.get("error").getAsInt()), error);
        }
        if (step.has("stopped")) {
            List<String> stopped = IntStream.rangeClosed(1, attempts.size())
                    .filter(number -> attempts.get(number - 1).isCancelled())
                    .mapToObj(Integer::toString).collect(Collectors.toList());
            assertEquals(Replay.texts(step.getAsJsonArray("stopped")), stopped);
        }
    }
}
