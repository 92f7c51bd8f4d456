package libbreaker.spring;

import static libbreaker.spring.Contexts.assertRefused;
import static libbreaker.spring.Contexts.start;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.PriorityOrdered;
import reactor.core.publisher.Mono;

/** The lazy beans here are never made, and must be checked all the same. */
class StartupTest {
    static class Private {
        @CircuitBreaker(name = "a")
        private void call() {}
    }

    static class Final {
        @CircuitBreaker(name = "a")
        public final void call() {}
    }

    static class Static {
        @CircuitBreaker(name = "a")
        public static void call() {}
    }

    @Lazy
    abstract static class Reactive {
        @CircuitBreaker(name = "a")
        public abstract Mono<String> call();
    }

    @Lazy
    abstract static class PlainFuture {
        @CircuitBreaker(name = "a")
        public abstract Future<String> call();
    }

    static class NoName {
        @CircuitBreaker(name = "")
        public void call() {}
    }

    static class Unresolved {
        @CircuitBreaker(name = "${missing}")
        public void call() {}
    }

    static class ByArgument {
        @CircuitBreaker(name = "#root.args[0]")
        public void call(String item) {}
    }

    static class ByTemplate {
        @CircuitBreaker(name = "shop-#{region}")
        public void call() {}
    }

    static class ByBean {
        @CircuitBreaker(name = "a", command = "@names.current()")
        public void call() {}
    }

    static class NoException {
        @CircuitBreaker(name = "a", fallbackMethod = "other")
        public void call(String item) {}

        void other(String item) {}
    }

    static class WrongParameter {
        @CircuitBreaker(name = "a", fallbackMethod = "other")
        public void call(String item) {}

        void other(int item, Exception error) {}
    }

    @Lazy
    abstract static class WrongResult {
        @CircuitBreaker(name = "a", fallbackMethod = "other")
        public abstract CompletableFuture<String> call();

        abstract CompletableFuture<Long> other(Exception error);
    }

    static class TooEarly implements BeanPostProcessor, PriorityOrdered {
        @CircuitBreaker(name = "a")
        public void call() {}

        @Override
        public int getOrder() {
            return 0;
        }
    }

    static List<Arguments> faults() {
        return List.of(
                arguments(Private.class, "cannot intercept a private method"),
                arguments(Final.class, "cannot intercept a final method"),
                arguments(Static.class, "cannot intercept a static method"),
                arguments(Reactive.class, "cannot see how a reactor.core.publisher.Mono ends"),
                arguments(PlainFuture.class, "return a CompletableFuture"),
                arguments(NoName.class, "name"),
                arguments(Unresolved.class, "no property has a value for the name ${missing}"),
                arguments(ByArgument.class, "call registry.get(name)"),
                arguments(ByTemplate.class, "shop-#{region} is a SpEL expression"),
                arguments(ByBean.class, "is a SpEL expression"),
                arguments(NoException.class, "found no fallback method other(String, Exception) or other(Exception)"),
                arguments(WrongParameter.class, "found no fallback method"),
                arguments(WrongResult.class,
                        "but must return java.util.concurrent.CompletableFuture<java.lang.String>"),
                arguments(TooEarly.class, "without a proxy"));
    }

    @ParameterizedTest
    @MethodSource("faults")
    void anAnnotationThatCannotWorkStopsTheStart(Class<?> bean, String why) {
        assertRefused("@CircuitBreaker on " + bean.getName() + ".call: ", () -> start("", bean));
        assertRefused(why, () -> start("", bean));
    }
}
