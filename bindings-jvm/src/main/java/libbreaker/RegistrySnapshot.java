package libbreaker;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalLong;

/** A reading of a registry. */
public final class RegistrySnapshot {
    private final Map<String, Snapshot> breakers;
    private final Map<String, Bulkhead> bulkheads;

    RegistrySnapshot(Map<String, Snapshot> breakers, Map<String, Bulkhead> bulkheads) {
        this.breakers = Collections.unmodifiableMap(breakers);
        this.bulkheads = Collections.unmodifiableMap(bulkheads);
    }

    /** By name. */
    public Map<String, Snapshot> breakers() {
        return breakers;
    }

    /** The shared ones, by name. */
    public Map<String, Bulkhead> bulkheads() {
        return bulkheads;
    }

    /** A reading of a shared bulkhead. */
    public static final class Bulkhead {
        private final long inFlight;
        private final long queued;
        private final OptionalLong concurrencyLimit;
        private final Map<String, Object> options = new LinkedHashMap<>();

        Bulkhead(Struct fields) {
            inFlight = fields.int64(Layout.BULKHEAD_IN_FLIGHT);
            queued = fields.int64(Layout.BULKHEAD_QUEUED);
            concurrencyLimit = Native.count(fields.int64(Layout.BULKHEAD_CONCURRENCY_LIMIT));
            addLimit("maxConcurrent", fields.int64(Layout.BULKHEAD_MAX_CONCURRENT));
            addLimit("maxQueue", fields.int64(Layout.BULKHEAD_MAX_QUEUE));
            addLimit("shedAbove", fields.int64(Layout.BULKHEAD_SHED_ABOVE));
            options.put("maxWait", fields.duration(Layout.BULKHEAD_MAX_WAIT_MS));
            options.put("adaptiveLimit", fields.bool(Layout.BULKHEAD_ADAPTIVE_LIMIT));
        }

        private void addLimit(String key, long limit) {
            options.put(key, limit < 0 ? null : limit);
        }

        /** Slots taken. */
        public long inFlight() {
            return inFlight;
        }

        public long queued() {
            return queued;
        }

        /** The limit that {@code adaptiveLimit} has found, while it has one. */
        public OptionalLong concurrencyLimit() {
            return concurrencyLimit;
        }

        /** Its limits, as in {@link Snapshot#options}. */
        public Map<String, Object> options() {
            return Collections.unmodifiableMap(options);
        }
    }
}
