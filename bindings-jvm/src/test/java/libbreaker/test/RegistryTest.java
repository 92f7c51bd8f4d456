package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotSame;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.ref.WeakReference;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import libbreaker.Breaker;
import libbreaker.ConfigException;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.MemoryStorage;
import libbreaker.Permit;
import libbreaker.Registry;
import libbreaker.State;
import libbreaker.Status;
import libbreaker.Storage;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RegistryTest {
    @Test
    void aNameHasOneBreakerAndLaterLayersWin() {
        Registry registry =
                new Registry(Map.of("defaults", Map.of("retries", 1, "probes", 2, "openFor", Duration.ofSeconds(9)),
                "breakers", Map.of("a \"\\\n", Map.of("retries", 3))));
        Breaker breaker = registry.get("a \"\\\n", options -> options.retries(2).probes(4));
        assertSame(breaker, registry.get(breaker.name()));
        Map<String, Object> options = registry.snapshot().breakers().get(breaker.name()).options();
        assertEquals(List.of(3L, 4L, Duration.ofSeconds(9)),
                List.of(options.get("retries"), options.get("probes"), options.get("openFor")));
        assertSame(Registry.circuitFor("a"), Registry.defaultRegistry().get("a"));
    }

    @Test
    void aFileReloadsOrChangesNothing(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("breakers.toml"), "\uFEFF[breakers.a]\r\nOpenFor = \"7s\"\r\n");
        Registry registry = Registry.load(file);
        Breaker breaker = registry.get("a");
        Files.writeString(file, "[breakers.a]\nopen_for = 30\n");
        String message = assertThrows(ConfigException.class, registry::reload).getMessage();
        assertTrue(message.contains("breakers.toml") && message.contains("open_for"), message);
        assertEquals(Duration.ofSeconds(7), breaker.snapshot().options().get("openFor"));
        Files.writeString(file, "[breakers.a]\nmode = \"force_open\"\n");
        registry.reload();
        assertEquals(State.OPEN, breaker.state());
    }

    @Test
    void readsYaml(@TempDir Path folder) throws IOException {
        String yaml = "breakers:\n  a:\n    open_for: " + Duration.ofSeconds(90) + "\n";
        Registry registry = Registry.load(Files.writeString(folder.resolve("breakers.yml"), yaml));
        Breaker breaker = registry.get("a");
        assertEquals(Duration.ofSeconds(90), breaker.snapshot().options().get("openFor"));
        registry.configure("defaults:\n  mode: force_open", Registry.Format.YAML);
        assertEquals(State.OPEN, breaker.state());
    }

    @Test
    void aSharedBulkheadLimitsItsBreakersTogether() {
        Registry registry = new Registry();
        registry.configure("[bulkheads.db]\nmax_concurrent = 1\n[defaults]\nbulkhead = \"db\"", Registry.Format.TOML);
        List<String> rejected = new ArrayList<>();
        registry.on(Event.Kind.REJECTED, event -> rejected.add(event.breaker() + " " + event.bulkhead().get()));
        Permit permit = registry.get("a").start();
        assertEquals(Status.REJECTED, registry.get("b").tryExecute(() -> 1).status());
        assertEquals(1, registry.snapshot().bulkheads().get("db").inFlight());
        permit.success();
        assertEquals(List.of("b db"), rejected);
        assertTrue(registry.prometheus().contains("breaker=\"b\""), registry.prometheus());
    }

    @Test
    void aCallsRetriesComeBeforeItsCommandsAndThoseBeforeTheBreakers() {
        Registry registry = new Registry(Map.of("breakers", Map.of("a",
                Map.of("retries", 1, "commands", Map.of("read", Map.of("retries", 2))))), new ManualClock());
        Breaker breaker = registry.get("a");
        assertEquals(2, breaker.tryExecute(Busy::fail).attempts());
        assertEquals(3, breaker.withCommand("read").tryExecute(Busy::fail).attempts());
        assertEquals(1, breaker.withRetries(0).withCommand("read").withTimeout(null).tryExecute(Busy::fail).attempts());
        ConfigException refused = assertThrows(ConfigException.class, () -> breaker.withRetries(-1).execute(() -> 1));
        assertTrue(refused.getMessage().matches(".*retries.*-1.*"), refused.getMessage());
    }

    @Test
    void aCommandHasItsOwnTimeout() throws Exception {
        Registry registry = new Registry(
                Map.of("breakers", Map.of("a", Map.of("commands", Map.of("slow", Map.of("timeout", "9s"))))),
                new ManualClock());
        assertEquals(Optional.of(Duration.ofSeconds(9)),
                registry.get("a").withCommand("slow").execute(Breaker::remaining));
    }

    @Test
    void evictedBreakersAreCollectedUnlessSomeoneHoldsThem() throws Exception {
        Registry registry = new Registry(Map.of("maxBreakers", 2));
        Breaker held = registry.get("held");
        WeakReference<Breaker> dropped = new WeakReference<>(registry.get("dropped"));
        IntStream.range(0, 100).forEach(i -> registry.get("other" + i, options -> options.fallback(error -> i)));
        Threads.collectUntil(() -> dropped.get() == null);
        assertEquals(Set.of("other98", "other99"), registry.snapshot().breakers().keySet());
        assertEquals(99, registry.get("other99").<Object>execute(Busy::fail));
        assertSame(held, registry.get("held"));
        registry.clear();
        assertEquals(Map.of(), registry.snapshot().breakers());
    }

    @Test
    void storageForGivesEachBreakerItsStorage() {
        Registry registry = new Registry(Map.of("defaults", Map.of("preset", "breaker_box")));
        Map<String, Storage> storages = Map.of("a", new MemoryStorage());
        registry.setStorageFor(storages::get);
        registry.get("a").tryExecute(Busy::fail);
        registry.get("b").tryExecute(Busy::fail);
        assertEquals(1, ((MemoryStorage) storages.get("a")).allSince(0).length);
    }

    @Test
    void aNameWhoseBreakerWasCollectedStartsAfresh() throws Exception {
        Registry registry = new Registry(Map.of("maxBreakers", 1));
        WeakReference<Breaker> old = new WeakReference<>(registry.get("a", options -> options.retries(1)));
        registry.get("b");
        registry.snapshot();
        Threads.collectUntil(() -> old.get() == null);
        assertEquals(2L, registry.get("a", options -> options.retries(2)).snapshot().options().get("retries"));
    }

    @Test
    void aSilentStoreIsAnEventFromTheBackgroundAndNoErrorForCallers() throws Exception {
        try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
                Registry registry = new Registry(Map.of("store", "redis://127.0.0.1:" + silent.getLocalPort()))) {
            CompletableFuture<Thread> heardOn = new CompletableFuture<>();
            registry.on(Event.Kind.STORE_ERROR, event -> heardOn.complete(Thread.currentThread()));
            assertEquals("ok", registry.get("a").execute(() -> "ok"));
            assertFalse(registry.ready());
            assertNotSame(Thread.currentThread(), heardOn.get());
        }
    }
}
