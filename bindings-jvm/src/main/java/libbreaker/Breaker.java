package libbreaker;

import java.lang.ref.Cleaner;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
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
    /** Null if there is none. It is also the lock of a custom state. */
    final Extensions extensions;
    volatile Hooks hooks;
    /** The failure that opened the circuit, or null. */
    volatile Exception cause;

    private final String name;
    /** Null if there is none. */
    private final Registry registry;
    /** Null until the first, as most breakers have none. */
    private volatile Listeners listeners;
    /** Null until the first call. Threads may each make one, and any will do. */
    private Lane lane;
    /** The number of its registry's configuration under which it was last found to be in no fleet. */
    private volatile int aloneUnder = -1;

    /** A native function that gives a handle. */
    interface Maker {
        int make(byte[] name, long options, long[] out);
    }

    /** Runs none of the user's code. {@link #prepare} follows. */
    Breaker(BreakerBuilder builder, Registry registry, Maker maker) {
        LaneMemory.link();
        this.registry = registry;
        name = builder.name;
        hooks = builder.hooks;
        time = builder.clock != null ? builder.clock.time : registry != null ? registry.time : Time.SYSTEM;
        extensions = Extensions.of(builder);
        Struct binding = Struct.sized(Layout.SIZE_OF_BINDING);
        binding.put64(Layout.BINDING_NOTIFY, Native.CALLBACK);
        binding.put64(Layout.BINDING_CONTEXT, Notices.CONTEXT);
        binding.put32(Layout.BINDING_FLAGS, Header.FLAG_CAUSES);
        if (extensions != null) {
            extensions.declare(binding);
        }
        long made = builder.options.use(builder.clock, options -> {
            Native.check(Native.abi().breaker_options_set_binding(options, binding.words));
            return Native.made(out -> maker.make(Native.utf8(name), options, out));
        });
        handle = made;
        cleanable = Native.CLEANER.register(this, () -> {
            Notices.forget(made);
            Native.abi().breaker_free(made);
        });
        if (extensions != null || registry != null) {
            Notices.deliverFor(this);
        }
    }

    /** Starts on a breaker with this name, of 1 to 256 bytes. */
    public static BreakerBuilder builder(String name) {
        Startup.prepare();
        return new BreakerBuilder(name);
    }

    /**
     * Reads a storage for the first time, and delivers what a store has said already. The first breaker also links
     * what calls need here, where there is room on the stack.
     */
    Breaker prepare() {
        Control.run(this, extensions != null && extensions.hasStorage() ? Header.INPUT_READ : Header.INPUT_DELIVER);
        return this;
    }

    /** In a target, or in code that it runs: the time until the nearest limit of the attempts that it is inside. */
    public static Optional<Duration> remaining() {
        return Startup.isDone() ? TimeLimit.remaining() : Optional.empty();
    }

    @Override
    public <T> T execute(Callable<T> target) throws Exception {
        return execute(target, null);
    }

    @Override
    public <T> T execute(Callable<T> target, Fallback<? extends T> fallback) throws Exception {
        return SyncCall.execute(this, Plan.PLAIN, target, fallback);
    }

    @Override
    public <T> Result<T> tryExecute(Callable<T> target) {
        return SyncCall.tryExecute(this, Plan.PLAIN, target);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(Callable<? extends CompletionStage<T>> target) {
        return executeAsync(target, null);
    }

    @Override
    public <T> CompletableFuture<T> executeAsync(
            Callable<? extends CompletionStage<T>> target, Fallback<? extends CompletionStage<T>> fallback) {
        return AsyncCall.start(this, Plan.PLAIN, target, fallback, false);
    }

    @Override
    public <T> CompletableFuture<Result<T>> tryExecuteAsync(Callable<? extends CompletionStage<T>> target) {
        return AsyncCall.start(this, Plan.PLAIN, target, null, true);
    }

    @Override
    public Executor withCommand(String command) {
        return new View(this, Plan.PLAIN).withCommand(command);
    }

    @Override
    public Executor withTimeout(Duration timeout) {
        return new View(this, new Plan(null, timeout, null));
    }

    @Override
    public Executor withRetries(int retries) {
        return new View(this, Plan.PLAIN).withRetries(retries);
    }

    /**
     * Asks permission for a call that you run yourself. It never waits, and the call has no timeout or retry.
     *
     * @throws RejectedException if the call may not be made
     */
    public Permit start() {
        return Permit.start(this);
    }

    /** Notes that a user of {@link #start} answered this error with a fallback. */
    public void recordFallback(Exception error) {
        Control.recordFallback(this, error);
    }

    public String name() {
        return name;
    }

    public State state() {
        refresh();
        long[] state = new long[1];
        Native.check(Upcalls.allow().breaker_state_read(handle, state), this);
        return State.values()[(int) state[0]];
    }

    public Snapshot snapshot() {
        refresh();
        return SnapshotReader.read(this);
    }

    /** One line for people: the state, the figures behind it, and who opened its fleet. */
    public String summary() {
        String own = Control.summary(this);
        return own != null ? own : Native.madeText(this, out -> Upcalls.allow().breaker_summary_read(handle, out));
    }

    /** Comes before a reading, since the core knows what a custom state or a storage says only once it has asked. */
    void refresh() {
        Control.run(this, Header.INPUT_READ);
    }

    /** Merges options with those given before, and applies them at once. The state and the counts stay. */
    public void configure(Consumer<BreakerBuilder> changes) {
        BreakerBuilder builder = builder(name);
        changes.accept(builder);
        if (builder.clock != null || builder.monitor != null || builder.state != null || builder.storage != null) {
            throw new ConfigException("a clock, a monitor, a state or a storage can be given only to a new breaker");
        }
        builder.options.use(null, options -> Native.check(Upcalls.allow().breaker_configure(handle, options), this));
        synchronized (cleanable) {
            hooks = hooks.with(builder.hooks);
        }
    }

    /** Closes the circuit and empties its window. In any mode, this reaches its fleet. */
    public void reset() {
        Control.run(this, Header.INPUT_RESET);
    }

    /** Opens the circuit now, for {@code openFor}. In any mode, this reaches its fleet. */
    public void trip() {
        trip(null);
    }

    /** Opens the circuit now, for this long. */
    public void trip(Duration period) {
        Control.trip(this, period);
    }

    /**
     * Calls the listener for each event of this kind. What it throws is only logged. It runs on the thread that caused
     * the event, but for a change of state that comes while another thread is delivering one: that thread takes both.
     */
    public Subscription on(Event.Kind kind, Consumer<? super Event> listener) {
        synchronized (cleanable) {
            if (listeners == null) {
                Notices.deliverFor(this);
                listeners = new Listeners(kinds -> Native.check(Native.abi().breaker_events_hear(handle, kinds), this));
            }
        }
        return listeners.add(kind, listener);
    }

    Lane lane() {
        Lane known = lane;
        return known != null ? known : (lane = new Lane(this));
    }

    /** Tells its fleet of the error that is about to be reported. With none, it asks once in each configuration. */
    void noteErrorType(Exception error) {
        int configuration = registry == null ? -1 : registry.configuration.get();
        if (configuration != aloneUnder) {
            int status = Native.check(Native.abi().breaker_error_type_note(handle, Errors.typeName(error)), this);
            aloneUnder = status == Header.OK ? -1 : configuration;
        }
    }

    CallTimeoutException timeoutError(Duration allowed) {
        double millis = Native.millis(allowed);
        return new CallTimeoutException(
                Native.madeText(this, out -> Native.abi().breaker_timeout_message(handle, millis, out)));
    }

    void deliver(Event event) {
        if (listeners != null) {
            listeners.deliver(event);
        }
        if (registry != null) {
            registry.listeners.deliver(event);
        }
    }

    /** Unsubscribes the listeners and the monitor. Calls, in flight or later, are still protected. */
    @Override
    public void close() {
        if (listeners != null) {
            listeners.clear();
        }
        if (extensions != null) {
            extensions.dropMonitor();
        }
    }

    @Override
    public String toString() {
        return "Breaker[" + name + "]";
    }
}
