package libbreaker;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Stops one type of error from flooding a log. An error's type is the full name of its class. */
public final class LogGuard {
    private final long handle;

    /** With the default options. */
    public LogGuard() {
        this(builder());
    }

    private LogGuard(Builder builder) {
        String[] types = builder.errorTypes;
        ByteBuffer[] texts = types == null ? new ByteBuffer[0] : Stream.of(types).map(Native::utf8)
                .map(text -> Buffer.allocate(text.length).put(text).clear()).toArray(ByteBuffer[]::new);
        long[] addresses = types == null ? null : Stream.of(texts).mapToLong(Native.backend()::address).toArray();
        long made = builder.options.use(builder.clock, options -> Native.made(out ->
                Native.check(Native.abi().breaker_log_guard_create(options, addresses, texts.length, out), texts)));
        handle = made;
        Native.CLEANER.register(this, () -> Native.abi().breaker_log_guard_free(made));
    }

    public static Builder builder() {
        Startup.prepare();
        return new Builder();
    }

    /** Counts the error, and says whether to log it. */
    public boolean shouldLog(Throwable error) {
        return check(error).isPresent();
    }

    /** Counts an error of this type, and says whether to log it. */
    public boolean shouldLog(String type) {
        return check(type).isPresent();
    }

    /** Counts the error. If it is to be logged, gives how many were suppressed since the last one that was. */
    public OptionalLong check(Throwable error) {
        return check(error.getClass().getName());
    }

    /** The same for an error of this type. */
    public OptionalLong check(String type) {
        long[] shouldLog = new long[1];
        long[] suppressed = new long[1];
        Native.check(Native.abi().breaker_log_guard_check(handle, Native.utf8(type), shouldLog, suppressed), this);
        return shouldLog[0] != 0 ? OptionalLong.of(suppressed[0]) : OptionalLong.empty();
    }

    /** The history of each type, the stalest first. */
    public Map<String, Entry> snapshot() {
        Map<String, Entry> entries = new LinkedHashMap<>();
        Upcalls.visit(this, context -> Native.abi().breaker_log_guard_visit(handle, Native.CALLBACK, context),
                Layout.SIZE_OF_LOG_ENTRY, fields -> entries.put(fields.text(Layout.LOG_ENTRY_TYPE), new Entry(fields)));
        return Collections.unmodifiableMap(entries);
    }

    /** A log guard's options. */
    public static final class Builder {
        private final Options options = new Options();
        private String[] errorTypes;
        private ManualClock clock;

        private Builder() {}

        /** How many errors of a type are logged before it goes quiet. */
        public Builder maxCount(int count) {
            options.add("max_count", count);
            return this;
        }

        /** How long it stays quiet. */
        public Builder quietFor(Duration time) {
            options.add("quiet_for", time);
            return this;
        }

        /** How many quiet periods an {@link Entry} recalls. */
        public Builder maxTimestamps(int count) {
            options.add("max_timestamps", count);
            return this;
        }

        /** Guards these types only. Others are counted and always log. */
        public Builder errorTypes(String... types) {
            errorTypes = Stream.of(types).map(Native::whole).toArray(String[]::new);
            return this;
        }

        public Builder clock(ManualClock clock) {
            this.clock = clock;
            return this;
        }

        public LogGuard build() {
            return new LogGuard(this);
        }
    }

    /** What a guard has seen of one type of error. */
    public static final class Entry {
        private final long count;
        private final long suppressed;
        private final List<Instant> triggered;
        private final boolean quiet;

        Entry(Struct fields) {
            count = fields.int64(Layout.LOG_ENTRY_COUNT);
            suppressed = fields.int64(Layout.LOG_ENTRY_SUPPRESSED);
            long[] times = Native.backend().words(fields.int64(Layout.LOG_ENTRY_TRIGGERED),
                    (int) fields.int64(Layout.LOG_ENTRY_TRIGGERED_COUNT));
            triggered = Arrays.stream(times).mapToObj(Instant::ofEpochMilli).collect(Collectors.toUnmodifiableList());
            quiet = fields.bool(Layout.LOG_ENTRY_QUIET);
        }

        /** Every occurrence. */
        public long count() {
            return count;
        }

        /** Those that were not logged. */
        public long suppressed() {
            return suppressed;
        }

        /** Whether a quiet period is running. */
        public boolean quiet() {
            return quiet;
        }

        /** When the latest quiet periods began, oldest first. */
        public List<Instant> triggered() {
            return triggered;
        }
    }
}
