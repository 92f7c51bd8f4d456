package libbreaker;

import java.time.Duration;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;

/** A reading of a breaker. Nothing lowers the totals, from {@link #successes} on. */
public final class Snapshot {
    private static final int WORDS = 16;

    private final String name;
    private final State state;
    private final Mode mode;
    private final Map<String, Object> options = new LinkedHashMap<>();
    private final Duration retryAfter;
    private final long inFlight;
    private final long queued;
    private final long consecutiveFailures;
    private final long windowCalls;
    private final long windowFailures;
    private final long windowSlow;
    private final long successes;
    private final long failures;
    private final long timeouts;
    private final long ignored;
    private final long rejected;
    private final long retries;
    private final long fallbacks;

    Snapshot(Breaker breaker) {
        long[] words = new long[WORDS];
        words[0] = WORDS * Long.BYTES;
        Native.check(Native.abi().breaker_snapshot_read(breaker.handle, words), breaker);
        Struct fields = new Struct(words);
        fields.int64();
        name = breaker.name();
        state = State.values()[fields.int32()];
        mode = Mode.values()[fields.int32()];
        retryAfter = fields.duration();
        inFlight = fields.int64();
        queued = fields.int64();
        consecutiveFailures = fields.int64();
        windowCalls = fields.int64();
        windowFailures = fields.int64();
        windowSlow = fields.int64();
        successes = fields.int64();
        failures = fields.int64();
        timeouts = fields.int64();
        ignored = fields.int64();
        rejected = fields.int64();
        retries = fields.int64();
        fallbacks = fields.int64();
        Upcalls.visit(breaker, context -> Native.abi().breaker_options_visit(breaker.handle, Upcalls.CALLBACK, context),
                address -> addOption(Struct.at(address, 4)));
        options.put("mode", mode);
    }

    private void addOption(Struct option) {
        String[] words = option.text().split("_");
        for (int i = 1; i < words.length; i++) {
            words[i] = Character.toUpperCase(words[i].charAt(0)) + words[i].substring(1);
        }
        String text = option.text();
        double number = option.number();
        // In the order of the BREAKER_TYPE_ constants.
        List<Supplier<Object>> readers = List.of(() -> null, () -> text, () -> number != 0,
                () -> Long.parseUnsignedLong(text), () -> number, () -> Native.duration(number));
        options.put(String.join("", words), readers.get(option.int32()).get());
    }

    public String name() {
        return name;
    }

    public State state() {
        return state;
    }

    public Mode mode() {
        return mode;
    }

    /**
     * The effective options, by the names of the builder's methods. A value is a {@link Duration}, a {@link Long}
     * count,
     * a {@link Double} share, a {@link Boolean}, a {@link Mode} or text, or null for off.
     */
    public Map<String, Object> options() {
        return Collections.unmodifiableMap(options);
    }

    /** That of a rejection for being open, now. */
    public Optional<Duration> retryAfter() {
        return Optional.ofNullable(retryAfter);
    }

    /** Attempts that have started and are not settled. */
    public long inFlight() {
        return inFlight;
    }

    /** Calls that wait for a slot or for the rate limit. */
    public long queued() {
        return queued;
    }

    /** Failures since the last success. */
    public long consecutiveFailures() {
        return consecutiveFailures;
    }

    public long windowCalls() {
        return windowCalls;
    }

    public long windowFailures() {
        return windowFailures;
    }

    public long windowSlow() {
        return windowSlow;
    }

    public long successes() {
        return successes;
    }

    /** Timeouts included. */
    public long failures() {
        return failures;
    }

    public long timeouts() {
        return timeouts;
    }

    public long ignored() {
        return ignored;
    }

    /** Those of a dry run included. */
    public long rejected() {
        return rejected;
    }

    public long retries() {
        return retries;
    }

    public long fallbacks() {
        return fallbacks;
    }

    @Override
    public String toString() {
        return "Snapshot[" + name + ", " + state + ", inFlight=" + inFlight + ", queued=" + queued + ", successes="
                + successes
                + ", failures=" + failures + ", timeouts=" + timeouts + ", ignored=" + ignored + ", rejected="
                        + rejected
                + ", retries=" + retries + ", fallbacks=" + fallbacks + "]";
    }
}
