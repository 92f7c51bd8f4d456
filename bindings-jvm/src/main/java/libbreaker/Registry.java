package libbreaker;

import java.lang.ref.Cleaner;
import java.lang.ref.WeakReference;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Breakers by name, under one configuration. */
public final class Registry implements AutoCloseable {
    /** The language of a config. */
    public enum Format { TOML, JSON }

    /** A config has tables this deep at most. The core explains one that goes further, and a cycle ends here. */
    private static final int DEEPEST = 6;
    private static final int FIRST_SWEEP = 64;

    static {
        // The thread that listens to a store must not enter a JVM that is going down.
        try {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> Native.abi().breaker_background_mute()));
        } catch (IllegalStateException alreadyGoingDown) {
            Native.abi().breaker_background_mute();
        }
    }

    final Time time;
    private final long handle;
    private final List<Listener> listeners = new CopyOnWriteArrayList<>();
    /** Every breaker that may be alive, so that a name never has two. Also the lock for the next two fields. */
    private final Map<String, Known> known = new HashMap<>();
    /** Those that the core lists, and those that it has let go of since the last sweep. */
    private final Map<String, Breaker> kept = new HashMap<>();
    private int sweepAt = FIRST_SWEEP;
    private volatile Function<String, ? extends Storage> storageFor;

    /** With no configuration. */
    public Registry() {
        this(Map.of());
    }

    /** With the structure of a config file, as nested maps. */
    public Registry(Map<String, ?> config) {
        this(config, null);
    }

    /** The same, with a clock for all its breakers. */
    public Registry(Map<String, ?> config, ManualClock clock) {
        this(clock, Native.made(out -> Native.check(Native.abi().breaker_registry_create(
                Native.utf8(json("config", config, 0)), Format.JSON.ordinal(), clock == null ? 0 : clock.handle, out),
                        clock)));
    }

    private Registry(ManualClock clock, long made) {
        time = clock == null ? Time.SYSTEM : clock.time;
        handle = made;
        Native.CLEANER.register(this, () -> Native.abi().breaker_registry_free(made));
    }

    /** Reads a TOML or JSON file, and the {@code BREAKER__} variables of the environment. */
    public static Registry load(Path path) {
        return new Registry(null,
                Native.made(out -> Native.abi().breaker_registry_load(Native.utf8(path.toString()), 0, out)));
    }

    /** The registry of {@link #circuitFor}. */
    public static Registry defaultRegistry() {
        return Default.REGISTRY;
    }

    /** {@link #get(String)} on the default registry. */
    public static Breaker circuitFor(String name) {
        return defaultRegistry().get(name);
    }

    /** {@link #get(String, Consumer)} on the default registry. */
    public static Breaker circuitFor(String name, Consumer<BreakerBuilder> options) {
        return defaultRegistry().get(name, options);
    }

    /** The one breaker of that name. */
    public Breaker get(String name) {
        return get(name, options -> {});
    }

    /** The one breaker of that name. The options count only if it has to be made. */
    public Breaker get(String name, Consumer<BreakerBuilder> options) {
        Breaker found = find(name);
        if (found != null) {
            return found;
        }
        BreakerBuilder builder = new BreakerBuilder(name);
        options.accept(builder);
        Function<String, ? extends Storage> source = storageFor;
        if (builder.storage == null && source != null) {
            builder.storage = source.apply(name);
        }
        synchronized (known) {
            found = find(name);
            if (found == null) {
                found = new Breaker(builder, this,
                        (text, given, out) -> Native.abi().breaker_registry_get(handle, text, given, out));
                known.put(name, new Known(found));
                keep(found);
            }
        }
        return found.prepare();
    }

    private Breaker find(String name) {
        synchronized (known) {
            Breaker breaker = known.containsKey(name) ? known.get(name).recall() : null;
            if (breaker != null) {
                // The core goes by use in choosing whom to evict, and lists an evicted breaker again.
                Native.abi().breaker_free(
                        Native.made(out -> Native.abi().breaker_registry_get(handle, Native.utf8(name), 0, out)));
                keep(breaker);
            }
            return breaker;
        }
    }

    private void keep(Breaker breaker) {
        kept.put(breaker.name(), breaker);
        if (kept.size() >= sweepAt) {
            sweep();
        }
    }

    /** Keeps only those that the core lists, and gives them by name. */
    private List<Breaker> sweep() {
        synchronized (known) {
            Set<String> names = new LinkedHashSet<>();
            Upcalls.visit(this,
                    context -> Native.abi().breaker_registry_visit_breakers(handle, Upcalls.CALLBACK, context),
                    address -> names.add(Struct.at(address, 1).text()));
            kept.keySet().retainAll(names);
            known.values().removeIf(breaker -> breaker.recall() == null);
            sweepAt = Math.max(FIRST_SWEEP, 2 * kept.size());
            return names.stream().map(kept::get).filter(Objects::nonNull).collect(Collectors.toList());
        }
    }

    /** Gives each breaker made from now on the storage for its name, unless that is null or it brings its own. */
    public void setStorageFor(Function<String, ? extends Storage> storageFor) {
        this.storageFor = storageFor;
    }

    /** Replaces the configuration. Breakers keep their state, and on an error nothing changes. */
    public void configure(Map<String, ?> config) {
        configure(json("config", config, 0), Format.JSON);
    }

    /** The same, from the text of a config file. */
    public void configure(String config, Format format) {
        Native.check(Native.abi().breaker_registry_configure(handle, Native.utf8(config), format.ordinal()), this);
    }

    /** Reads the file and the environment again. Breakers keep their state, and on an error nothing changes. */
    public void reload() {
        Native.check(Native.abi().breaker_registry_reload(handle), this);
    }

    public RegistrySnapshot snapshot() {
        Map<String, Snapshot> breakers = new LinkedHashMap<>();
        sweep().forEach(breaker -> breakers.put(breaker.name(), breaker.snapshot()));
        Map<String, RegistrySnapshot.Bulkhead> bulkheads = new LinkedHashMap<>();
        Upcalls.visit(this, context -> Native.abi().breaker_registry_visit_bulkheads(handle, Upcalls.CALLBACK, context),
                address -> {
            Struct fields = Struct.at(address, RegistrySnapshot.Bulkhead.WORDS);
            bulkheads.put(fields.text(), new RegistrySnapshot.Bulkhead(fields));
        });
        return new RegistrySnapshot(breakers, bulkheads);
    }

    /** The metrics, in Prometheus's text format. */
    public String prometheus() {
        // The core knows what a custom state says only once it has been asked.
        sweep().stream().filter(breaker -> breaker.customState != null).forEach(Breaker::state);
        return Native.madeText(this, out -> Native.abi().breaker_registry_prometheus(handle, out));
    }

    /** As {@link Breaker#on}, for all its breakers, present and future. */
    public Subscription on(Event.Kind kind, Consumer<? super Event> listener) {
        return new Listener(listeners, kind, listener, (kinds, context, out) ->
                Native.check(Native.abi().breaker_registry_subscribe(handle, kinds, Upcalls.CALLBACK, 0, context, out),
                        this));
    }

    /** Forgets every breaker. Those that you hold go on working. */
    public void clear() {
        synchronized (known) {
            Native.check(Native.abi().breaker_registry_clear(handle), this);
            known.clear();
            kept.clear();
        }
    }

    /** Waits, for a bounded time, until the breakers made so far know the fleet's state, and says whether they do. */
    public boolean ready() {
        return Native.check(Native.abi().breaker_registry_ready(handle), this) == Native.OK;
    }

    /**
     * Waits, for a bounded time, for a last exchange with the store, and leaves the fleet. The breakers go on working.
     */
    @Override
    public void close() {
        Native.check(Native.abi().breaker_registry_close(handle), this);
    }

    /** The core reads every value from text, so all are quoted. */
    private static String json(String key, Object value, int depth) {
        if (!(value instanceof Map)) {
            return value == null ? "null" : quoted(Options.spell(key, value));
        }
        StringJoiner table = new StringJoiner(",", "{", "}");
        if (depth < DEEPEST) {
            ((Map<?, ?>) value)
                    .forEach((name, inner) -> table.add(quoted("" + name) + ":" + json("" + name, inner, depth + 1)));
        }
        return table.toString();
    }

    private static String quoted(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        text.chars()
                .forEach(c -> quoted.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", c) : (char) c));
        return quoted.append('"').toString();
    }

    private static final class Known extends WeakReference<Breaker> {
        private final Cleaner.Cleanable cleanable;

        Known(Breaker breaker) {
            super(breaker);
            cleanable = breaker.cleanable;
        }

        /** One that is gone is freed now, or the core would give its remains to the next breaker of that name. */
        Breaker recall() {
            Breaker breaker = get();
            if (breaker == null) {
                cleanable.clean();
            }
            return breaker;
        }
    }

    private static final class Default {
        static final Registry REGISTRY = new Registry();
    }
}
