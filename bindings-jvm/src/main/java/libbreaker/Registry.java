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
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;

/** Breakers by name, under one configuration. */
public final class Registry implements AutoCloseable {
    /** The language of a config. */
    public enum Format { TOML, JSON, YAML }

    /** A config has tables this deep at most. The core explains one that goes further, and a cycle ends here. */
    private static final int DEEPEST = 6;
    private static final int FIRST_SWEEP = 64;

    private static volatile Registry defaultRegistry;
    private static boolean mutesAtShutdown;

    final Time time;
    final Listeners listeners = new Listeners(this::hear);
    /** Goes up with each new configuration, which may have brought a store. */
    final AtomicInteger configuration = new AtomicInteger();
    private final long handle;
    /** Every breaker that may be alive, so that a name never has two. Also the lock for the next two fields. */
    private final Map<String, Known> known = new HashMap<>();
    /** Those that the core lists, and those that it has let go of since the last sweep. */
    private final Map<String, Breaker> kept = new HashMap<>();
    private int sweepAt = FIRST_SWEEP;
    private volatile Function<String, ? extends Storage> storageFor;
    private final List<BiConsumer<String, BreakerBuilder>> optionsFor = new CopyOnWriteArrayList<>();
    private final List<Consumer<Breaker>> newBreakerListeners = new CopyOnWriteArrayList<>();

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
        this(clock, make(out -> Native.check(Native.abi().breaker_registry_create(
                Native.utf8(json("config", config, 0)), Header.FORMAT_JSON, clock == null ? 0 : clock.handle, out),
                clock)));
    }

    private Registry(ManualClock clock, long made) {
        time = clock == null ? Time.SYSTEM : clock.time;
        handle = made;
        Native.CLEANER.register(this, () -> Native.abi().breaker_registry_free(made));
    }

    private static long make(ToIntFunction<long[]> function) {
        Startup.prepare();
        muteAtShutdown();
        return Native.made(function);
    }

    /** The thread that listens to a store must not enter a JVM that is going down. */
    private static synchronized void muteAtShutdown() {
        Abi abi = Native.abi();
        try {
            if (!mutesAtShutdown) {
                Runtime.getRuntime().addShutdownHook(new Thread(abi::breaker_background_mute));
            }
        } catch (IllegalStateException alreadyGoingDown) {
            abi.breaker_background_mute();
        }
        mutesAtShutdown = true;
    }

    /** Reads a TOML, YAML or JSON file, and the {@code BREAKER__} variables of the environment. */
    public static Registry load(Path path) {
        return new Registry(null,
                make(out -> Native.abi().breaker_registry_load(Native.utf8(path.toString()), 0, out)));
    }

    /** With the structure of a config file, and the {@code BREAKER__} variables. It has no file to reload. */
    public static Registry withEnvironment(Map<String, ?> config) {
        byte[] text = Native.utf8(json("config", config, 0));
        return new Registry(null,
                make(out -> Native.abi().breaker_registry_create_with_environment(text, Header.FORMAT_JSON, 0, out)));
    }

    /** The registry of {@link #circuitFor}. */
    public static Registry defaultRegistry() {
        return defaultRegistry != null ? defaultRegistry : makeDefault();
    }

    private static Registry makeDefault() {
        Registry made = new Registry();
        synchronized (Registry.class) {
            defaultRegistry = defaultRegistry != null ? defaultRegistry : made;
            return defaultRegistry;
        }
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
        Breaker found = find(name);
        if (found != null) {
            return found;
        }
        // Java 21 never tries again to link a lambda like this one, if the stack overflows the first time.
        Stack.requirePlenty();
        return get(name, options -> {});
    }

    /** The one breaker of that name. The options count only if it has to be made. */
    public Breaker get(String name, Consumer<BreakerBuilder> options) {
        Breaker found = find(name);
        if (found != null) {
            return found;
        }
        BreakerBuilder builder = Breaker.builder(name);
        optionsFor.forEach(each -> each.accept(name, builder));
        options.accept(builder);
        Function<String, ? extends Storage> source = storageFor;
        if (builder.storage == null && source != null) {
            builder.storage = source.apply(name);
        }
        boolean isNew;
        synchronized (known) {
            found = find(name);
            isNew = found == null;
            if (isNew) {
                found = new Breaker(builder, this,
                        (text, given, out) -> Native.abi().breaker_registry_get(handle, text, given, out));
                known.put(name, new Known(found));
                keep(found);
            }
        }
        found.prepare();
        if (isNew) {
            announce(found);
        }
        return found;
    }

    private void announce(Breaker breaker) {
        for (Consumer<Breaker> listener : newBreakerListeners) {
            try {
                listener.accept(breaker);
            } catch (Throwable thrown) {
                Warnings.threw("a listener", breaker.name(), thrown);
            }
        }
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
                    context -> Native.abi().breaker_registry_visit_breakers(handle, Native.CALLBACK, context),
                    Layout.SIZE_OF_MEMBER, listed -> names.add(listed.text(Layout.MEMBER_NAME)));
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

    /**
     * Gives each breaker made from now on the options for its name, after those of the functions that were added
     * earlier, and before those that {@code get} is given.
     */
    public void addOptionsFor(BiConsumer<String, BreakerBuilder> optionsFor) {
        this.optionsFor.add(Objects.requireNonNull(optionsFor, "optionsFor"));
    }

    /** Replaces the configuration. Breakers keep their state, and on an error nothing changes. */
    public void configure(Map<String, ?> config) {
        Stack.requirePlenty();
        configure(json("config", config, 0), Format.JSON);
    }

    /** The same, from the text of a config file. */
    public void configure(String config, Format format) {
        Objects.requireNonNull(format, "format");
        int language = format == Format.JSON ? Header.FORMAT_JSON
                : format == Format.YAML ? Header.FORMAT_YAML : Header.FORMAT_TOML;
        Native.check(Upcalls.allow().breaker_registry_configure(handle, Native.utf8(config), language), this);
        configuration.incrementAndGet();
    }

    /** Reads the file and the environment again. Breakers keep their state, and on an error nothing changes. */
    public void reload() {
        Native.check(Upcalls.allow().breaker_registry_reload(handle), this);
        configuration.incrementAndGet();
    }

    public RegistrySnapshot snapshot() {
        Map<String, Snapshot> breakers = new LinkedHashMap<>();
        sweep().forEach(breaker -> breakers.put(breaker.name(), breaker.snapshot()));
        Map<String, RegistrySnapshot.Bulkhead> bulkheads = new LinkedHashMap<>();
        Upcalls.visit(this, context -> Native.abi().breaker_registry_visit_bulkheads(handle, Native.CALLBACK, context),
                Layout.SIZE_OF_BULKHEAD,
                fields -> bulkheads.put(fields.text(Layout.BULKHEAD_NAME), new RegistrySnapshot.Bulkhead(fields)));
        return new RegistrySnapshot(breakers, bulkheads);
    }

    /** The metrics, in Prometheus's text format. */
    public String prometheus() {
        sweep().forEach(Breaker::refresh);
        return Native.madeText(this, out -> Upcalls.allow().breaker_registry_prometheus(handle, out));
    }

    /** As {@link Breaker#on}, for all its breakers, present and future. */
    public Subscription on(Event.Kind kind, Consumer<? super Event> listener) {
        return listeners.add(kind, listener);
    }

    /** Calls the listener with each breaker made from now on, on the thread that made it. What it throws is logged. */
    public Subscription onNewBreaker(Consumer<? super Breaker> listener) {
        Consumer<Breaker> entry = listener::accept;
        newBreakerListeners.add(entry);
        return () -> newBreakerListeners.remove(entry);
    }

    private void hear(long kinds) {
        Native.check(Native.abi().breaker_registry_hear(handle, kinds), this);
    }

    /** Forgets every breaker. Those that you hold go on working. */
    public void clear() {
        synchronized (known) {
            Native.check(Native.abi().breaker_registry_clear(handle), this);
            known.clear();
            kept.clear();
        }
    }

    /**
     * Waits, for a bounded time, until the fleet's state is known, also for breakers made later, and every earlier
     * trip and reset has reached the store. False means that this is not so yet.
     */
    public boolean ready() {
        return Native.check(Native.abi().breaker_registry_ready(handle), this) == Header.OK;
    }

    /**
     * Waits, for a bounded time, for a last exchange with the store, and leaves the fleet. The breakers go on working.
     */
    @Override
    public void close() {
        Native.check(Upcalls.allow().breaker_registry_close(handle), this);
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

        /** One that is gone is freed now, or the core would hand it out again for that name. */
        Breaker recall() {
            Breaker breaker = get();
            if (breaker == null) {
                cleanable.clean();
            }
            return breaker;
        }
    }
}
