package libbreaker;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.LongFunction;
import java.util.function.LongToIntFunction;

/** Options on their way to the core, which checks them. */
final class Options {
    private final List<LongToIntFunction> setters = new ArrayList<>();

    void add(String key, Object value) {
        Objects.requireNonNull(key, "key");
        if (value != null) {
            setters.add(options ->
                    Native.abi().breaker_options_set(options, Native.utf8(key), Native.utf8(spell(key, value))));
        }
    }

    void addNumber(String key, double value) {
        Objects.requireNonNull(key, "key");
        setters.add(options -> Native.abi().breaker_options_set_number(options, Native.utf8(key), value));
    }

    /** Makes the native options, for as long as {@code user} runs. The clock may be null. */
    <R> R use(ManualClock clock, LongFunction<R> user) {
        Stack.requirePlenty();
        long options = Native.made(Native.abi()::breaker_options_create);
        try {
            setters.forEach(setter -> Native.check(setter.applyAsInt(options)));
            if (clock != null) {
                Native.check(Native.abi().breaker_options_set_clock(options, clock.handle), clock);
            }
            return user.apply(options);
        } finally {
            Native.abi().breaker_options_free(options);
        }
    }

    /** A value as a config file would have it. */
    static String spell(String key, Object value) {
        if (value instanceof Duration) {
            Duration time = (Duration) value;
            BigDecimal seconds = BigDecimal.valueOf(time.getSeconds()).add(BigDecimal.valueOf(time.getNano(), 9));
            return seconds.stripTrailingZeros().toPlainString() + "s";
        }
        if (value instanceof CharSequence || value instanceof Number || value instanceof Boolean
                || value instanceof Mode) {
            return value.toString();
        }
        throw new ConfigException(key + ": a " + value.getClass()
                .getName() + " is not text, a number, a boolean or a Duration");
    }
}
