package libbreaker;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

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
        static final int WORDS = 7;

        private final long inFlight;
        private final long queued;
        private final Map<String, Object> options = new LinkedHashMap<>();

        Bulkhead(Struct fields) {
            inFlight = fields.int64();
            queued = fields.int64();
            for (String key : List.of("maxConcurrent", "maxQueue", "shedAbove")) {
                long limit = fields.int64();
                options.put(key, limit < 0 ? null : limit);
            }
            options.put("maxWait", fields.duration());
        }

        /** Slots taken. */
        public long inFlight() {
            return inFlight;
        }

        public long queued() {
            return queued;
        }

        /** Its limits, as in {@link Snapshot#options}. */
        public Map<String, Object> options() {
            return Collections.unmodifiableMap(options);
        }
    }
}
