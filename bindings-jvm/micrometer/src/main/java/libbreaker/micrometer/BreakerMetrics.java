package libbreaker.micrometer;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import libbreaker.Registry;

/**
 * The metrics of a registry's breakers, present and future. In Prometheus they have the names and labels of
 * {@link Registry#prometheus()}. The meters read the breakers' own counts, so a call does no work for them.
 *
 * <pre>{@code
 * new BreakerMetrics(registry).bindTo(meterRegistry);
 * }</pre>
 */
public final class BreakerMetrics implements MeterBinder, AutoCloseable {
    private final Registry registry;
    private final Queue<Binding> bindings = new ConcurrentLinkedQueue<>();

    public BreakerMetrics(Registry registry) {
        this.registry = Objects.requireNonNull(registry, "registry");
    }

    /** Adds the meters, and a daemon thread that keeps their list up to date until either side is closed. */
    @Override
    public void bindTo(MeterRegistry meters) {
        Binding binding = new Binding(registry, meters);
        binding.start();
        bindings.add(binding);
    }

    /** Removes the meters. */
    @Override
    public void close() {
        for (Binding binding; (binding = bindings.poll()) != null; ) {
            binding.close();
        }
    }
}
