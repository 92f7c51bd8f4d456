package libbreaker;

import java.util.Objects;
import java.util.function.Consumer;

/** An adapter's options. The fallback stays off the breaker, whose other users want another type of answer. */
final class AdapterOptions {
    /** May be null. */
    final Fallback<?> fallback;

    private final Consumer<BreakerBuilder> options;

    AdapterOptions(Consumer<BreakerBuilder> options) {
        this.options = Objects.requireNonNull(options, "options");
        BreakerBuilder sample = Breaker.builder("http");
        options.accept(sample);
        fallback = sample.hooks.fallback;
    }

    Breaker breakerIn(Registry registry, String name) {
        return registry.get(name, builder -> {
            Fallback<?> breakersOwn = builder.hooks.fallback;
            options.accept(builder);
            builder.hooks = builder.hooks.withFallback(breakersOwn);
        });
    }
}
