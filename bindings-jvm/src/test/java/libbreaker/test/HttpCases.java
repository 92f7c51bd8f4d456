package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.URI;
import java.net.http.HttpTimeoutException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.regex.Pattern;
import libbreaker.CircuitOpenException;
import libbreaker.ManualClock;
import libbreaker.Registry;
import libbreaker.Snapshot;
import org.junit.jupiter.api.DynamicTest;

/** Replays tests/http-cases.json against the demo's server. The Spring module has a link to this file. */
public final class HttpCases {
    /** Sends one request, whose body may be null, and gives the status, a space and the response's text. */
    public interface Client {
        String send(Registry registry, String method, URI uri, Map<String, String> headers, String body)
                throws Exception;
    }

    private final Process server;
    public final String url;

    public HttpCases() throws IOException {
        server = new ProcessBuilder("node", "examples/demo/server.mjs", "--exit-with-stdin").start();
        url = new BufferedReader(new InputStreamReader(server.getInputStream(), StandardCharsets.UTF_8)).readLine();
    }

    public void stop() {
        server.destroy();
    }

    public void clear() throws IOException {
        control("clear");
    }

    /** One of the server's counts. */
    public int count(String name) throws IOException {
        return control("stats").get(name).getAsInt();
    }

    public void await(String name, int count) throws IOException, InterruptedException {
        while (count(name) != count) {
            Thread.sleep(2);
        }
    }

    private JsonObject control(String action) throws IOException {
        try (var stream = URI.create(url + "/control/" + action).toURL().openStream()) {
            return JsonParser.parseString(new String(stream.readAllBytes(), StandardCharsets.UTF_8)).getAsJsonObject();
        }
    }

    public List<DynamicTest> through(Client client) throws IOException {
        List<DynamicTest> tests = new ArrayList<>();
        String json = Files.readString(Path.of("tests/http-cases.json"));
        for (JsonElement each : JsonParser.parseString(json).getAsJsonArray()) {
            JsonObject test = each.getAsJsonObject();
            tests.add(dynamicTest(test.get("name").getAsString(), () -> replay(test, client)));
        }
        assertFalse(tests.isEmpty());
        return tests;
    }

    private void replay(JsonObject test, Client client) throws Exception {
        clear();
        // A real timeout could pass before a busy machine has sent the request.
        ManualClock clock = test.has("hangs_closed") ? new ManualClock() : null;
        Registry registry = new Registry(Map.of("defaults", texts(test, "options")), clock);
        for (JsonElement each : test.getAsJsonArray("requests")) {
            JsonObject request = each.getAsJsonObject();
            FutureTask<String> answer = new FutureTask<>(() -> client.send(registry, text(request, "method", "GET"),
                    URI.create(url + text(request, "path", null)), texts(request, "headers"),
                    text(request, "body", null)));
            new Thread(answer).start();
            if (clock != null) {
                await("hanging", 1);
                clock.advance((Duration) registry.get(url).snapshot().options().get("timeout"));
            }
            String response = request.get("status") + " " + text(request, "text", "");
            assertEquals(text(request, "error", response), outcome(answer));
        }
        if (test.has("seen")) {
            assertEquals(test.get("seen").getAsInt(), count("requests"));
        }
        if (test.has("hangs_closed")) {
            await("hangs_closed", test.get("hangs_closed").getAsInt());
        }
        // An attempt that was stopped keeps its slot until its thread is back.
        while (registry.get(url).snapshot().inFlight() > 0) {
            Thread.sleep(2);
        }
        Snapshot snapshot = registry.snapshot().breakers().get(url);
        for (var field : texts(test, "snapshot").entrySet()) {
            String getter = Pattern.compile("_(.)").matcher(field.getKey())
                    .replaceAll(match -> "" + Character.toUpperCase(match.group(1).charAt(0)));
            assertEquals(field.getValue(), Snapshot.class.getMethod(getter).invoke(snapshot).toString(), getter);
        }
        if (test.has("open_for")) {
            long left = snapshot.retryAfter().orElseThrow().toMillis();
            var range = test.getAsJsonArray("open_for");
            assertTrue(range.get(0).getAsLong() <= left && left <= range.get(1).getAsLong(), "open for " + left);
        }
    }

    private static String outcome(FutureTask<String> answer) throws InterruptedException {
        try {
            return answer.get();
        } catch (ExecutionException failed) {
            for (Throwable cause = failed; cause != null; cause = cause.getCause()) {
                if (cause instanceof CircuitOpenException) {
                    return "open";
                } else if (cause instanceof IOException) {
                    return cause instanceof HttpTimeoutException ? "timeout" : "network";
                }
            }
            throw new AssertionError(failed);
        }
    }

    private static String text(JsonObject object, String key, String otherwise) {
        return object.has(key) ? object.get(key).getAsString() : otherwise;
    }

    private static Map<String, String> texts(JsonObject object, String key) {
        Map<String, String> texts = new HashMap<>();
        if (object.has(key)) {
            object.getAsJsonObject(key).asMap().forEach((name, value) -> texts.put(name, value.getAsString()));
        }
        return texts;
    }
}
