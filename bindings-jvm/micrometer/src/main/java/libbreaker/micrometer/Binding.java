package libbreaker.micrometer;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import libbreaker.Registry;
import libbreaker.Subscription;

/** Keeps one meter for each series of a registry. Micrometer tells nobody that it is about to read, hence a thread. */
final class Binding {
    private static final long SHORTEST_PAUSE = TimeUnit.SECONDS.toNanos(1);
    /** With thousands of breakers an update is slow, and this keeps it to a small share of one core. */
    private static final int PAUSE_PER_WORK = 20;
    /** An update reads every breaker, so past this size the maker of a new one leaves it to the thread. */
    private static final int MOST_METERS_FOR_A_CALLER = 2_000;

    private final Registry registry;
    private final MeterRegistry target;
    private final CountDownLatch closed = new CountDownLatch(1);
    /** Guards the next two fields. A breaker's user never waits for it. */
    private final ReentrantLock updating = new ReentrantLock();
    private final Map<String, Meter> meters = new HashMap<>();
    private final Map<String, Durations> histograms = new HashMap<>();
    private volatile Subscription newBreakers;
    private volatile Page page;

    Binding(Registry registry, MeterRegistry target) {
        this.registry = registry;
        this.target = target;
    }

    void start() {
        update();
        newBreakers = registry.onNewBreaker(breaker -> updateIfQuick());
        Thread thread = new Thread(this::keepUp, "libbreaker-micrometer");
        thread.setDaemon(true);
        thread.start();
    }

    private void updateIfQuick() {
        if (updating.tryLock()) {
            try {
                if (meters.size() < MOST_METERS_FOR_A_CALLER) {
                    update();
                }
            } finally {
                updating.unlock();
            }
        }
    }

    private void keepUp() {
        try {
            long pause = SHORTEST_PAUSE;
            while (!closed.await(pause, TimeUnit.NANOSECONDS) && !target.isClosed()) {
                long start = System.nanoTime();
                try {
                    update();
                } catch (RuntimeException error) {
                    System.getLogger("libbreaker").log(System.Logger.Level.WARNING, "could not update meters", error);
                }
                pause = Math.max(SHORTEST_PAUSE, PAUSE_PER_WORK * (System.nanoTime() - start));
            }
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        } finally {
            newBreakers.close();
        }
    }

    private void update() {
        updating.lock();
        try {
            Map<String, Series> all = closed.getCount() == 0 ? Map.of() : Series.parse(registry.prometheus());
            meters.forEach((key, meter) -> {
                if (!all.containsKey(key)) {
                    target.remove(meter);
                }
            });
            meters.keySet().retainAll(all.keySet());
            histograms.keySet().retainAll(all.keySet());
            all.forEach((key, series) -> meters.computeIfAbsent(key, absent -> register(key, series)));
            histograms.forEach((key, durations) -> durations.catchUp(all.get(key)));
        } finally {
            updating.unlock();
        }
    }

    private Meter register(String key, Series series) {
        if (series.type.equals("histogram")) {
            Durations durations = new Durations(series, target);
            histograms.put(key, durations);
            return durations.timer;
        }
        if (series.type.equals("gauge")) {
            return Gauge.builder(series.name(), () -> read(key, Double.NaN))
                    .tags(series.tags()).description(series.help).register(target);
        }
        // A counter must not fall between its breaker's eviction and its own removal.
        double[] last = {series.value};
        return FunctionCounter.builder(series.name(), this, self -> last[0] = self.read(key, last[0]))
                .tags(series.tags()).description(series.help).register(target);
    }

    private double read(String key, double ifGone) {
        Page latest = page;
        if (latest == null || latest.isStale()) {
            page = latest = new Page(registry);
        }
        Series series = latest.series.get(key);
        return series == null ? ifGone : series.value;
    }

    void close() {
        closed.countDown();
        update();
    }

    /** A scrape reads its meters one by one, and they share a page for a few times as long as it took to make. */
    private static final class Page {
        private static final int LIFE_PER_WORK = 2;

        final Map<String, Series> series;
        private final long staleAt;

        Page(Registry registry) {
            long start = System.nanoTime();
            series = Series.parse(registry.prometheus());
            long end = System.nanoTime();
            staleAt = end + LIFE_PER_WORK * (end - start);
        }

        boolean isStale() {
            return System.nanoTime() - staleAt > 0;
        }
    }
}
