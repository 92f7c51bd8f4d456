package libbreaker.spring;

import static libbreaker.spring.Contexts.start;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import libbreaker.CallTimeoutException;
import libbreaker.CircuitOpenException;
import libbreaker.ManualClock;
import libbreaker.Registry;
import org.junit.jupiter.api.Test;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.support.SimpleTransactionStatus;

class AnnotationTest {
    static class Prices {
        @CircuitBreaker(name = "${which:prices}", fallbackMethod = "guess")
        public String price(String item, int count, Exception failure) throws Exception {
            if (failure != null) {
                throw failure;
            }
            return count + " " + item;
        }

        private String guess(String item, int count, Exception failure, IOException error) {
            return "guess for " + count + " " + item;
        }

        private String guess(FileNotFoundException error) throws IOException {
            throw new IOException("from the fallback");
        }

        private String guess(CircuitOpenException error) {
            return "open";
        }

        @CircuitBreaker(name = "prices", fallbackMethod = "later")
        public CompletableFuture<String> quote(CompletableFuture<String> answer) {
            return answer.thenApply(text -> text);
        }

        CompletableFuture<String> later(CompletableFuture<String> answer, Throwable error) {
            return CompletableFuture.completedFuture(error.getClass().getSimpleName());
        }

        @CircuitBreaker(name = "prices", command = "refund")
        public CompletionStage<String> refund(List<String> log) {
            log.add("sent");
            return CompletableFuture.failedStage(new IOException());
        }
    }

    @Test
    void theNearestFallbackAnswers() throws Exception {
        try (var context = start("libbreaker.defaults.consecutive-failures: 3", Prices.class)) {
            Prices prices = context.getBean(Prices.class);
            assertEquals("2 figs", prices.price("figs", 2, null));
            assertEquals("guess for 2 figs", prices.price("figs", 2, new IOException()));
            Exception thrown = assertThrows(IOException.class, () -> prices.price("", 0, new FileNotFoundException()));
            assertEquals("from the fallback", thrown.getMessage());
            Exception other = new IllegalStateException();
            assertSame(other, assertThrows(Exception.class, () -> prices.price("", 0, other)));
            assertEquals("open", prices.price("figs", 2, null));
        }
    }

    @Test
    void anIgnoredExceptionGetsNoFallback() {
        try (var context = start("libbreaker.defaults.ignore-exceptions: java.io.IOException", Prices.class)) {
            assertThrows(IOException.class, () -> context.getBean(Prices.class).price("", 0, new IOException()));
        }
    }

    static class OwnRegistry {
        final ManualClock clock = new ManualClock();

        @Bean
        Registry registry() {
            return new Registry(Map.of("defaults", Map.of("timeout", "1s")), clock);
        }
    }

    @Test
    void aFutureIsProtectedUntilItCompletes() {
        try (var context = start("", OwnRegistry.class, Prices.class)) {
            Prices prices = context.getBean(Prices.class);
            assertEquals("5", prices.quote(CompletableFuture.completedFuture("5")).join());
            assertEquals("IOException", prices.quote(CompletableFuture.failedFuture(new IOException())).join());
            CompletableFuture<String> hung = prices.quote(new CompletableFuture<>());
            context.getBean(OwnRegistry.class).clock.advance(Duration.ofSeconds(1));
            assertEquals(CallTimeoutException.class.getSimpleName(), hung.join());
        }
    }

    @Test
    void aCommandHasItsOwnRetries() {
        String yaml = "libbreaker.breakers.prices: {retry-delay: 0s, commands.refund.retries: 2}";
        try (var context = start(yaml, Prices.class)) {
            List<String> log = new ArrayList<>();
            CompletableFuture<String> refund = context.getBean(Prices.class).refund(log).toCompletableFuture();
            assertInstanceOf(IOException.class, assertThrows(CompletionException.class, refund::join).getCause());
            assertEquals(List.of("sent", "sent", "sent"), log);
        }
    }

    interface Client {
        @CircuitBreaker(name = "client", fallbackMethod = "instead")
        String fetch();

        String instead(Exception error);
    }

    static class Generic implements Supplier<List<String>> {
        @Override
        @CircuitBreaker(name = "generic", fallbackMethod = "none")
        public List<String> get() {
            throw new IllegalStateException();
        }

        ArrayList<String> none(Exception error) {
            return new ArrayList<>();
        }

        @Bean
        static Client client() {
            return (Client) Proxy.newProxyInstance(Client.class.getClassLoader(), new Class<?>[] {Client.class},
                    (proxy, method, arguments) -> {
                        if (method.getName().equals("fetch")) {
                            throw new IllegalStateException();
                        }
                        return "instead";
                    });
        }
    }

    @Test
    void methodsOfInterfacesAreProtected() {
        try (var context = start("", Generic.class)) {
            assertEquals("instead", context.getBean(Client.class).fetch());
            assertEquals(List.of(), context.getBean(Supplier.class).get());
        }
    }

    @EnableAsync
    @EnableTransactionManagement
    static class Infrastructure {
        final List<String> log = new ArrayList<>();
        final List<Runnable> tasks = new ArrayList<>();

        @Bean
        Executor taskExecutor() {
            return tasks::add;
        }

        @Bean
        PlatformTransactionManager transactions() {
            return new PlatformTransactionManager() {
                @Override
                public TransactionStatus getTransaction(TransactionDefinition definition) {
                    log.add("begin");
                    return new SimpleTransactionStatus();
                }

                @Override
                public void commit(TransactionStatus status) {
                    log.add("commit");
                }

                @Override
                public void rollback(TransactionStatus status) {
                    log.add("rollback");
                }
            };
        }
    }

    static class Orders {
        @Async
        @Transactional
        @CircuitBreaker(name = "orders", fallbackMethod = "keep")
        public void save(List<String> log) {
            throw new IllegalStateException();
        }

        void keep(List<String> log, Exception error) {
            log.add(error.getClass().getSimpleName());
        }
    }

    @Test
    void theBreakerIsInsideAsyncAndOutsideTheTransaction() {
        String yaml = "libbreaker.defaults: {retries: 1, retry-delay: 0s}";
        try (var context = start(yaml, Infrastructure.class, Orders.class)) {
            Infrastructure around = context.getBean(Infrastructure.class);
            context.getBean(Orders.class).save(around.log);
            assertTrue(around.log.isEmpty());
            around.tasks.remove(0).run();
            assertEquals(List.of("begin", "rollback", "begin", "rollback", "IllegalStateException"), around.log);

            around.log.clear();
            context.getBean(Registry.class).get("orders").trip(Duration.ofHours(1));
            context.getBean(Orders.class).save(around.log);
            around.tasks.remove(0).run();
            assertEquals(List.of("CircuitOpenException"), around.log);
        }
    }
}
