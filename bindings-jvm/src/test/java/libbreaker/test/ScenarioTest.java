package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.logging.Logger;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.ConfigException;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

class ScenarioTest {
    private static final Logger LOGGER = Logger.getLogger("libbreaker");

    @BeforeAll
    static void hideWhatIsThrownOnPurpose() {
        LOGGER.setFilter(record -> !(record.getThrown() instanceof ArithmeticException));
    }

    @AfterAll
    static void showEveryWarning() {
        LOGGER.setFilter(null);
    }

    @TestFactory
    List<DynamicTest> everyScenario() throws IOException {
        List<DynamicTest> tests = new ArrayList<>();
        try (var files = Files.newDirectoryStream(Path.of("tests/scenarios"), "*.json")) {
            for (Path file : files) {
                for (JsonElement element : JsonParser.parseString(Files.readString(file)).getAsJsonArray()) {
                    JsonObject scenario = element.getAsJsonObject();
                    String name = file.getFileName() + " " + scenario.get(scenario.has("name") ? "name" : "options");
                    tests.add(dynamicTest(name,
                            scenario.has("mentions") ? () -> refuse(scenario) : () -> Replay.run(scenario, false)));
                    if (scenario.has("sync")) {
                        tests.add(dynamicTest(name + " (sync)", () -> Replay.run(scenario, true)));
                    }
                }
            }
        }
        assertTrue(tests.size() > 0);
        return tests;
    }

    @Test
    void theRunnerFailsOnAWrongOrUnknownStep() {
        for (String step : List.of("{state: open}", "{rejected: open}", "{events: [opened]}",
                "{snapshot: {failures: 1}}",
                "{execute: a, attempts: [hang]}, {expect: a, status: ok}", "{dance: 1}", "{log: [opened]}",
                "{nested: [100], remaining: 99}", "{reset: true, twice: true}")) {
            JsonObject scenario = JsonParser.parseString("{options: {}, steps: [" + step + "]}").getAsJsonObject();
            assertThrows(AssertionError.class, () -> Replay.run(scenario, false), step);
        }
        JsonObject unknown = JsonParser.parseString("{options: {}, steps: [], dance: true}").getAsJsonObject();
        assertThrows(AssertionError.class, () -> Replay.run(unknown, false));
    }

    private static void refuse(JsonObject invalid) {
        BreakerBuilder builder = Replay.apply(invalid.getAsJsonObject("options"), Breaker.builder("invalid"));
        String message = assertThrows(ConfigException.class, builder::build).getMessage();
        invalid.getAsJsonArray("mentions")
                .forEach(text -> assertTrue(plain(message).contains(plain(text.getAsString())), message));
    }

    private static String plain(String text) {
        return text.toLowerCase(Locale.ROOT).replaceAll("[_-]", "");
    }
}
