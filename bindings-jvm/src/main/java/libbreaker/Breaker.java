package libbreaker;

import java.lang.ref.Cleaner;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;

/**
 * A circuit breaker for one dependency. Share it between threads.
 *
 * <pre>{@code
 * Breaker payments = Breaker.builder("payments").openFor(Duration.ofSeconds(30)).build();
 * Receipt receipt = payments.execute(() -> charge(order), error -> later(order));
 * }</pre>
 */
public final class Breaker implements Executor, AutoCloseable {
    final long handle;
    /** Frees the handle. Only for when this is unreachable. */
    final Cleaner.Cleanable cleanable;
    final Time time;
    /** Null if there is none. */
    final StateLink customState;
    volatile Hooks hooks;

    private final String name;
    /** Null until the first, as most breakers have none. */
    private List<Listener> listeners;
    /** Held only so that they last as long as this does. Either may be null. */
    private final StorageLink storage;
    private final Registry registry;

    /** A native function that gives a handle. */
    interface Maker {
        int make(byte[] name, long options, long[] out);
    }

    /** Runs none of the user's code. {@link #prepare} follows. */
    Breaker(BreakerBuilder builder, Registry registry, Maker maker) {
        this.registry = registry;
        name = builder.name;
        hooks = builder.hooks;
        time = builder.clock != null ? builder.clock.time : registry != null ? registry.time : Time.SYSTEM;
        customState = builder.state == null ? null : new StateLink(this, builder.state);
        storage = builder.storage == null ? null : new StorageLink(builder.storage);
        long made = builder.options.use(builder.clock, options -> {
            if (customState != null) {
                Native.check(Native.abi().breaker_options_set_state(options));
            }
            if (storage != null) {
                Native.check(Native.abi().breaker_options_set_storage(options, Upcalls.CALLBACK, 0, storage.context));
            }
            return Native.made(out -> maker.make(Native.utf8(name), options, out));
        });
        handle = made;
        cleanable = Native.CLEANER.register(this, () -> Native.abi().breaker_free(made));
        if (builder.monitor != null) {
            Listener.monitor(this, builder.monitor);
        }
    }

    /** Starts on a breaker with this name, of 1 to 256 bytes. */
    public static BreakerBuilder builder(String name) {
        return new BreakerBuilder(name);
    }

    static Breaker create(BreakerBuilder builder) {
        return new Breaker(builder, null, Native.abi()::breaker_create).prepare();
    }

    /** Has a storage read for the first time. */
    Breaker prepare() {
        if (storage != null) {
            state();
        }
        return this;
    }

    /** In a target, or in one that it runs: how long the attempt has left, if it has a limit. */
    public static Optional<Duration> remaining() {
        return Call.remaining();
    }

    @Override
    public <T> T execute(Callable<T> target) throws Exception {
        return execute(target, null);
    }

    @Override
    public <T> T execute(Callable<T> target, Fallback<? extends T> fallback) throws Exception {
        return SyncCall.execute(this, null, null, target, fallback);
    }

    @Override
    public <T> Result<T> tryExecute(Callable<T> target) {
        return SyncCall.tryExecute(this, null, null, target);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(Callable<? extends CompletionStage<T>> target) {
        return executeAsync(target, null);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(
            Callable<? extends CompletionStage<T>> target, Fallback<? extends CompletionStage<T>> fallback) {
        return AsyncCall.start(this, null, null, target, fallback, false);
    }

    @Override
    public <T> CompletableFuture<Result<T>> tryExecuteAsync(Callable<? extends CompletionStage<T>> target) {
        return AsyncCall.start(this, null, null, target, null, true);
    }

    @Override
    public Executor withCommand(String command) {
        return new View(this, null, null).withCommand(command);
    }

    @Override
    public Executor withTimeout(Duration timeout) {
        return new View(this, null, timeout);
    }

    /**
     * Asks leave for a call that you run yourself. It never waits, and the call has no timeout or retry.
     *
     * @throws RejectedException if the call may not be made
     */
    public Permit start() {
        return Permit.start(this);
    }

    /** Notes that a user of {@link #start} answered this error with a fallback. */
    public void recordFallback(Exception error) {
        Visit visit = new Visit(this, false);
        try {
            Native.check(Native.abi().breaker_fallback_record(handle), this);
            if (customState != null) {
                customState.tell(state -> state.trackRequestFallback(error));
            }
        } finally {
            visit.end(error);
        }
    }

    public String name() {
        return name;
    }

    public State state() {
        long[] state = new long[1];
        Visit.read(this, () -> Native.check(Native.abi().breaker_state_read(handle, state), this));
        return State.values()[new Struct(state).int32()];
    }

    public Snapshot snapshot() {
        return Visit.read(this, () -> SnapshotReader.read(this));
    }

    /** One line for people: the state, and the figures behind it. */
    public String summary() {
        return Visit.read(this, this::readSummary);
    }

    private String readSummary() {
        String own = customState == null ? null : customState.ask(CustomState::getSummary, null);
        return own != null ? own : Native.madeText(this, out -> Native.abi().breaker_summary_read(handle, out));
    }

    /** For the step that this thread has just got from the core. */
    RejectedException rejection(Step step) {
        String message = Native.message();
        // The message of an open circuit is its summary.
        String summary = step.reason == Reason.OPEN && customState == null ? message : readSummary();
        return RejectedException.of(message, step.reason, step.retryAfter, summary);
    }

    /** Merges options with those given before, and applies them at once. The state and the counts stay. */
    public void configure(Consumer<BreakerBuilder> changes) {
        BreakerBuilder builder = new BreakerBuilder(name);
        changes.accept(builder);
        if (builder.clock != null || builder.monitor != null || builder.state != null || builder.storage != null) {
            throw new ConfigException("a clock, a monitor, a state or a storage can be given only to a new breaker");
        }
        Visit.read(this, () -> builder.options.use(null,
                options -> Native.check(Native.abi().breaker_configure(handle, options), this)));
        synchronized (cleanable) {
            hooks = hooks.with(builder.hooks);
        }
    }

    /** Closes the circuit and empties its window. */
    public void reset() {
        Visit.read(this, () -> {
            if (customState != null) {
                customState.tell(CustomState::reset);
            }
            return Native.check(Native.abi().breaker_reset(handle), this);
        });
    }

    /** Opens the circuit now, for {@code openFor}. */
    public void trip() {
        trip(null);
    }

    /** Opens the circuit now, for this long. */
    public void trip(Duration period) {
        Visit.read(this, () -> Native.check(Native.abi().breaker_trip(handle, Native.millis(period)), this));
    }

    /** Calls the listener for each event of this kind, on the thread that caused it. What it throws is only logged. */
    public Subscription on(Event.Kind kind, Consumer<? super Event> listener) {
        return new Listener(listeners(), kind, listener, (kinds, context, out) ->
                Native.check(Native.abi().breaker_events_subscribe(handle, kinds, Upcalls.CALLBACK, 0, context, out),
                        this));
    }

    private List<Listener> listeners() {
        synchronized (cleanable) {
            if (listeners == null) {
                listeners = new CopyOnWriteArrayList<>();
            }
            return listeners;
        }
    }

    /** Unsubscribes the listeners and the monitor. Calls, in flight or later, are still protected. */
    @Override
    public void close() {
        listeners().forEach(Listener::close);
    }

    @Override
    public String toString() {
        return "Breaker[" + name + "]";
    }
}
