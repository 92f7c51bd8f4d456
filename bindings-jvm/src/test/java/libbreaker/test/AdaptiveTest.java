package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.ManualClock;
import libbreaker.Permit;
import libbreaker.Registry;
import libbreaker.RegistrySnapshot;
import libbreaker.RejectedException;
import libbreaker.Rule;
import libbreaker.Snapshot;
import org.junit.jupiter.api.Test;

/** What the adaptive options find reaches Java in its own types. The core's tests say whether it is right. */
class AdaptiveTest {
    private final ManualClock clock = new ManualClock();

    /** A dependency with four workers, each of which takes 10 ms over a call. One call in 20 fails. */
    private void sendWaves(Breaker breaker, int waves, int calls) {
        for (int wave = 0, sent = 0; wave < waves; wave++) {
            List<Permit> permits = new ArrayList<>();
            try {
                while (permits.size() < calls) {
                    permits.add(breaker.start());
                }
            } catch (RejectedException full) {
                // The wave is as large as the limit allows.
            }
            clock.advance(Duration.ofMillis(10 * Math.max(1, permits.size() / 4)));
            for (Permit permit : permits) {
                if (++sent % 20 == 0) {
                    permit.failure(new Busy(null));
                } else {
                    permit.success();
                }
            }
        }
    }

    private void overload(Breaker breaker) {
        for (int calls = 4; calls <= 64 && breaker.snapshot().concurrencyLimit().isEmpty(); calls += 4) {
            sendWaves(breaker, 1, calls);
        }
    }

    @Test
    void nothingIsKnownWithoutTheOptions() {
        Breaker breaker = Breaker.builder("plain").clock(clock).build();
        sendWaves(breaker, 100, 2);
        Snapshot read = breaker.snapshot();
        assertTrue(read.rule().isEmpty() && read.concurrencyLimit().isEmpty() && read.usualFailureRate().isEmpty());
        assertTrue(read.usualDuration().isEmpty() && read.overdueAfter().isEmpty());
    }

    @Test
    void theSnapshotAndTheOpenedEventSayWhatWasLearned() {
        Breaker breaker = Breaker.builder("search").clock(clock).preset("adaptive").build();
        List<Event> opened = new ArrayList<>();
        breaker.on(Event.Kind.OPENED, opened::add);
        sendWaves(breaker, 2000, 2);
        Snapshot calm = breaker.snapshot();
        assertEquals(0.05, calm.usualFailureRate().getAsDouble(), 0.04);
        assertEquals(10, calm.usualDuration().get().toMillis(), 3);
        assertTrue(calm.overdueAfter().get().compareTo(calm.usualDuration().get()) > 0);

        overload(breaker);
        for (int call = 0; call < 100 && opened.isEmpty(); call++) {
            breaker.tryExecute(Busy::fail);
        }
        Snapshot open = breaker.snapshot();
        Event event = opened.get(0);
        assertEquals(List.of(Optional.of(Rule.FAILURE_SCORE), open.rule()), List.of(event.rule(), event.rule()));
        assertEquals(open.concurrencyLimit().getAsLong(), event.concurrencyLimit().getAsLong());
        assertEquals(open.usualFailureRate().getAsDouble(), event.usualFailureRate().getAsDouble(), 0.01);
        assertEquals(open.usualDuration().get().toMillis(), event.usualDuration().get().toMillis(), 1);
        assertEquals(open.overdueAfter().get().toMillis(), event.overdueAfter().get().toMillis(), 1);
    }

    @Test
    void aSharedBulkheadGivesItsLimit() {
        Registry registry = new Registry(Map.of("defaults", Map.of("bulkhead", "db"),
                "bulkheads", Map.of("db", Map.of("max_concurrent", 100, "adaptive_limit", true))), clock);
        assertTrue(registry.snapshot().bulkheads().get("db").concurrencyLimit().isEmpty());
        sendWaves(registry.get("a"), 500, 2);
        overload(registry.get("a"));
        RegistrySnapshot.Bulkhead db = registry.snapshot().bulkheads().get("db");
        assertEquals(true, db.options().get("adaptiveLimit"));
        assertEquals(registry.get("a").snapshot().concurrencyLimit().getAsLong(), db.concurrencyLimit().getAsLong());
    }
}
