package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.Registry;
import libbreaker.Rule;
import libbreaker.Status;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What Java adds to a fleet. The fleet's own rules are tested in tests/fleet. */
class StoreTest {
    @TempDir
    Path folder;

    private Map<String, ?> config() {
        return Map.of("store", "file://" + folder,
                "defaults", Map.of("consecutiveFailures", 2, "quorum", "0%", "openFor", "1h"));
    }

    /** What another member shows as the last error, after an older failure and then this one. */
    private String lastError(Breaker breaker, Consumer<Breaker> fail) throws InterruptedException {
        try (Registry there = new Registry(config())) {
            Breaker watching = there.get(breaker.name());
            breaker.start().failure(new IllegalStateException("older"));
            fail.accept(breaker);
            Threads.until(() -> watching.summary().contains("; opened by process "));
            String[] parts = watching.summary().split(", last error ");
            return parts.length > 1 ? parts[1] : "";
        }
    }

    @Test
    void anotherMemberLearnsTheTypeOfTheLastError() throws InterruptedException {
        try (Registry here = new Registry(config())) {
            Threads.until(here::ready);
            assertEquals("\"java.lang.NumberFormatException\"",
                    lastError(here.get("call"), breaker -> breaker.tryExecute(() -> Integer.parseInt("secret"))));
            assertEquals("\"java.io.IOException\"", lastError(here.get("wrapped"),
                    breaker -> breaker.start().failure(new CompletionException(new IOException("secret")))));
            assertEquals("", lastError(here.get("none"), breaker -> breaker.start().failure()));
        }
    }

    @Test
    void aStoreThatComesLaterGetsTypesAndAMetric() throws InterruptedException {
        try (Registry here = new Registry()) {
            Breaker breaker = here.get("late");
            breaker.start().failure(new IllegalStateException());
            breaker.start().success();
            assertFalse(here.prometheus().contains("store_up"));
            here.configure(config());
            Threads.until(here::ready);
            assertTrue(here.prometheus().contains("\nbreaker_store_up 1\n"));
            assertEquals("\"java.io.IOException\"", lastError(breaker, it -> it.start().failure(new IOException())));
        }
    }

    @Test
    void aNewBreakerStartsOpenAndIsHeard() throws InterruptedException {
        try (Registry here = new Registry(config()); Registry there = new Registry(config())) {
            here.get("a").trip();
            Threads.until(here::ready);
            Threads.until(there::ready);
            CompletableFuture<Event> heard = new CompletableFuture<>();
            there.on(Event.Kind.OPENED, heard::complete);
            assertEquals(Status.REJECTED, there.get("a").tryExecute(() -> 1).status());
            assertEquals(Rule.TRIP, heard.join().rule().orElseThrow());
        }
    }
}
