package libbreaker.spring;

import static libbreaker.spring.Contexts.assertRefused;
import static libbreaker.spring.Contexts.start;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import libbreaker.Breaker;
import libbreaker.Registry;
import libbreaker.State;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.ConfigurableApplicationContext;

class ConfigurationTest {
    private static Object option(ConfigurableApplicationContext context, String name, String key) {
        return context.getBean(Registry.class).get(name).snapshot().options().get(key);
    }

    /** The attempts of a call that throws this, and how many of them were ignored. */
    private static List<Long> counts(ConfigurableApplicationContext context, String name, Exception error) {
        Breaker breaker = context.getBean(Registry.class).get(name);
        long before = breaker.snapshot().ignored();
        long attempts = breaker.tryExecute(() -> {
            throw error;
        }).attempts();
        return List.of(attempts, breaker.snapshot().ignored() - before);
    }

    @Test
    void namesKeepTheirPunctuationAndKeysMayBeSpelledAnyWay() {
        try (var context = start("""
                patience: 7s
                libbreaker:
                  max-breakers: 50
                  store: off
                  defaults: {timeout: 2s}
                  bulkheads:
                    main-db: {maxConcurrent: 3}
                  breakers:
                    "[orders.v2]": {open-for: "${patience}", timeout: off, bulkhead: main-db}
                    "[https://a.example:8443]": {open_for: 8s, failure-rate: 0.25, histogram: on}
                    404: {openFor: 9s, timeout: }
                    empty: {}
                """)) {
            assertEquals(Duration.ofSeconds(7), option(context, "orders.v2", "openFor"));
            assertNull(option(context, "orders.v2", "timeout"));
            assertEquals("main-db", option(context, "orders.v2", "bulkhead"));
            assertEquals(Duration.ofSeconds(8), option(context, "https://a.example:8443", "openFor"));
            assertEquals(0.25, option(context, "https://a.example:8443", "failureRate"));
            assertEquals(Duration.ofSeconds(9), option(context, "404", "openFor"));
            assertEquals(Duration.ofSeconds(2), option(context, "404", "timeout"));
        }
    }

    @Test
    void aProfileAndAVariableReplaceWhatTheFileGave() {
        Map<String, Object> variables = Map.of(
                "LIBBREAKER_BREAKERS_ORDERS_V2_OPEN_FOR", "3s",
                "LIBBREAKER_BREAKERS_ORDERSV2_PROBELEASE", "4s",
                "LIBBREAKER_BREAKERS_ORDERS_COMMANDS_SEND_BACK_RETRIES", "0",
                "LIBBREAKER_BREAKERS_SEARCH_MAX_WAIT", "5s",
                "LIBBREAKER_DEFAULTS_MAX_CONCURRENT", "6",
                "LIBBREAKER_MAX_BREAKERS", "70",
                "LIBBREAKER_SERVICE_HOST", "not ours");
        try (var context = start("""
                libbreaker.breakers:
                  "[orders.v2]": {open-for: "${missing}", probe-lease: 1s, slow-call: 1s}
                  orders: {retries: 1, commands: {send-back: {retries: 2}}}
                ---
                libbreaker.breakers:
                  "[orders.v2]": {slowCall: 2s}
                """, variables)) {
            assertEquals(Duration.ofSeconds(2), option(context, "orders.v2", "slowCall"));
            assertEquals(Duration.ofSeconds(3), option(context, "orders.v2", "openFor"));
            assertEquals(Duration.ofSeconds(4), option(context, "orders.v2", "probeLease"));
            assertEquals(Duration.ofSeconds(5), option(context, "search", "maxWait"));
            assertEquals(6L, option(context, "any", "maxConcurrent"));
            assertEquals(1, context.getBean(Registry.class).get("orders").withCommand("send-back").tryExecute(() -> {
                throw new IOException();
            }).attempts());
        }
    }

    @Test
    void exceptionListsReachEveryBreakerAndAreReplacedWhole() {
        try (var context = start("""
                libbreaker:
                  defaults:
                    retries: 1
                    retry-delay: 0s
                    ignore-exceptions: [java.lang.IllegalStateException, java.lang.ArithmeticException]
                    retry-exceptions: [java.io.IOException]
                  breakers:
                    Open: {ignore-exceptions: [], retryExceptions: []}
                ---
                libbreaker.defaults.ignoreExceptions: [java.lang.IllegalArgumentException]
                """, Map.of("LIBBREAKER_BREAKERS_OWN_IGNORE_EXCEPTIONS_0", "java.io.IOException"))) {
            assertEquals(List.of(1L, 1L), counts(context, "any", new NumberFormatException()));
            assertEquals(List.of(1L, 0L), counts(context, "any", new ArithmeticException()));
            assertEquals(List.of(2L, 0L), counts(context, "any", new FileNotFoundException()));
            assertEquals(List.of(2L, 0L), counts(context, "open", new NumberFormatException()));
            assertEquals(List.of(1L, 1L), counts(context, "own", new IOException()));
            assertEquals(List.of(1L, 0L), counts(context, "own", new NumberFormatException()));
        }
    }

    @Test
    void codeAddsToTheLists() {
        try (var context = start("""
                libbreaker.defaults:
                  retries: 1
                  retry-delay: 0s
                  ignore-exceptions: [java.lang.ArithmeticException]
                  retry-exceptions: [java.io.FileNotFoundException]
                """)) {
            Registry registry = context.getBean(Registry.class);
            registry.addOptionsFor((name, options) -> options.retries(2));
            registry.get("recorded").configure(options -> options.ignore(error -> !(error instanceof IOException)));
            assertEquals(List.of(1L, 1L), counts(context, "any", new ArithmeticException()));
            assertEquals(List.of(1L, 1L), counts(context, "recorded", new IllegalStateException()));
            assertEquals(List.of(1L, 0L), counts(context, "recorded", new IOException()));
            assertEquals(List.of(3L, 0L), counts(context, "recorded", new FileNotFoundException()));
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            breakers.a.open-four: 1s                         | open_for
            defaults.timeout: 2000                           | unit
            braekers.a.timeout: 1s                           | braekers
            instances.a.timeout: 1s                          | put each breaker under libbreaker.breakers
            circuitbreaker.configs.default.timeout: 1s       | docs/migrating.md
            breakers.orders.v2.timeout: 1s                   | put it in brackets: "[orders.v2]"
            breakers.a.timeout: [1s, 2s]                     | timeout cannot hold a table or a list
            defaults.timeout: ${missing}                     | missing
            defaults.ignore-exceptions: [IOException]        | defaults.ignore-exceptions: there is no class IOException
            breakers.a.retry-exceptions: [java.lang.Error]   | a.retry-exceptions: java.lang.Error is not a subclass
            defaults.ignore-exceptions: {a: b}               | must be a list of class names
            breakers.a.commands.b.ignore-exceptions: [x.Y]   | ignoreexceptions
            """)
    void aFaultStopsTheStart(String line, String why) {
        assertRefused(why, () -> start("libbreaker." + line));
    }

    @Test
    void theRegistryLeavesItsFleetWithTheContext(@TempDir Path folder) throws InterruptedException {
        String yaml = "libbreaker.store: " + folder.toUri();
        Registry closed;
        try (var context = start(yaml)) {
            closed = context.getBean(Registry.class);
            closed.get("before").trip(Duration.ofHours(1));
        }
        closed.get("after").trip(Duration.ofHours(1));
        closed.ready();
        try (Registry other = new Registry(Map.of("store", folder.toUri().toString()))) {
            while (!other.ready() || other.get("before").state() != State.OPEN) {
                Thread.sleep(20);
            }
            assertEquals(State.CLOSED, other.get("after").state());
        }
    }
}
