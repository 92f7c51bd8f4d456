package libbreaker;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;

/**
 * A breaker's options. They are checked together when they are used, and a fault is a {@link ConfigException}.
 * A null value is not given at all.
 */
public final class BreakerBuilder {
    final String name;
    final Options options = new Options();
    Hooks hooks = Hooks.NONE;
    ManualClock clock;
    Monitor monitor;
    CustomState state;
    Storage storage;

    BreakerBuilder(String name) {
        this.name = Objects.requireNonNull(name, "name");
    }

    /** Makes a breaker that belongs to no registry. */
    public Breaker build() {
        return Breaker.create(this);
    }

    /**
     * Sets any option by its key, to text as in a config file ({@code "30s"}, {@code "50%"}, {@code "off"},
     * {@code "default"}), a {@link Duration}, a number or a boolean.
     */
    public BreakerBuilder option(String key, Object value) {
        options.add(key, value);
        return this;
    }

    /** Sets any option to a number, which for a duration means milliseconds. For languages with no type for time. */
    public BreakerBuilder number(String key, double value) {
        options.addNumber(key, value);
        return this;
    }

    /** The fallback of calls that bring none. Asynchronous calls wait for it if it returns a stage. */
    public BreakerBuilder fallback(Fallback<?> fallback) {
        hooks = hooks.with(new Hooks(fallback, null, null, null));
        return this;
    }

    /** Errors that say nothing about the dependency. They reach the caller with no retry, fallback or count. */
    public BreakerBuilder ignore(Predicate<? super Exception> matches) {
        hooks = hooks.with(new Hooks(null, matches, null, null));
        return this;
    }

    /** As {@link #ignore(Predicate)}, for errors of these types and their subclasses. */
    public BreakerBuilder ignore(List<Class<? extends Exception>> types) {
        List<Class<? extends Exception>> copy = List.copyOf(types);
        return ignore(error -> copy.stream().anyMatch(type -> type.isInstance(error)));
    }

    /** Returned values that are failures. */
    public BreakerBuilder failIf(Predicate<Object> matches) {
        hooks = hooks.with(new Hooks(null, null, matches, null));
        return this;
    }

    /** Narrows which failures and timeouts are retried. */
    public BreakerBuilder retryIf(Predicate<? super Exception> matches) {
        hooks = hooks.with(new Hooks(null, null, null, matches));
        return this;
    }

    /** Runs the breaker on a test's time. */
    public BreakerBuilder clock(ManualClock clock) {
        this.clock = clock;
        return this;
    }

    /** Hears outcomes and changes of state. */
    public BreakerBuilder monitor(Monitor monitor) {
        this.monitor = monitor;
        return this;
    }

    /** Decides in place of the circuit. */
    public BreakerBuilder state(CustomState state) {
        this.state = state;
        return this;
    }

    /** Keeps the failures of a {@link #failureCount} breaker. */
    public BreakerBuilder storage(Storage storage) {
        this.storage = storage;
        return this;
    }

    /** Opens once calls have only failed for this long. */
    public BreakerBuilder failingFor(Duration time) {
        return option("failing_for", time);
    }

    /** Opens at this share of failures in the window, such as 0.5. */
    public BreakerBuilder failureRate(double share) {
        return option("failure_rate", share);
    }

    /** Opens at this many failures in a row. */
    public BreakerBuilder consecutiveFailures(int count) {
        return option("consecutive_failures", count);
    }

    /** Opens at this many failures in the window. */
    public BreakerBuilder failureCount(int count) {
        return option("failure_count", count);
    }

    /** Opens at this share of slow calls in the window. */
    public BreakerBuilder slowCallRate(double share) {
        return option("slow_call_rate", share);
    }

    /** A call that lasts this long is slow. */
    public BreakerBuilder slowCall(Duration time) {
        return option("slow_call", time);
    }

    /** The calls that the window needs before a rate applies. */
    public BreakerBuilder minCalls(int count) {
        return option("min_calls", count);
    }

    /** The window, as time. */
    public BreakerBuilder window(Duration time) {
        return option("window", time);
    }

    /** The window, as a number of calls. */
    public BreakerBuilder windowCalls(int count) {
        return option("window_calls", count);
    }

    /** How long the circuit stays open. */
    public BreakerBuilder openFor(Duration time) {
        return option("open_for", time);
    }

    /** The open period doubles after failed probes, up to this. */
    public BreakerBuilder openForMax(Duration time) {
        return option("open_for_max", time);
    }

    /** Lengthens each open period at random by up to this share. */
    public BreakerBuilder openJitter(double share) {
        return option("open_jitter", share);
    }

    /** The cap on a wait that the dependency asks for. */
    public BreakerBuilder retryAfterMax(Duration time) {
        return option("retry_after_max", time);
    }

    /** Probes that may run at once. */
    public BreakerBuilder probes(int count) {
        return option("probes", count);
    }

    /** How long a silent probe keeps its place. */
    public BreakerBuilder probeLease(Duration time) {
        return option("probe_lease", time);
    }

    /** Successful probes that close the circuit. */
    public BreakerBuilder closeAfter(int count) {
        return option("close_after", count);
    }

    /** Failed probes that open it again. */
    public BreakerBuilder reopenAfter(int count) {
        return option("reopen_after", count);
    }

    /** After probes close the circuit, admits a growing share of calls over this time. */
    public BreakerBuilder rampUp(Duration time) {
        return option("ramp_up", time);
    }

    /** The bulkhead's slots. */
    public BreakerBuilder maxConcurrent(int count) {
        return option("max_concurrent", count);
    }

    /** Shows a full bulkhead as an open circuit. */
    public BreakerBuilder openAtCapacity(boolean enabled) {
        return option("open_at_capacity", enabled);
    }

    /** A token bucket, such as {@code 100/s}. */
    public BreakerBuilder rateLimit(String text) {
        return option("rate_limit", text);
    }

    /** The size of that bucket. */
    public BreakerBuilder burst(int count) {
        return option("burst", count);
    }

    /** Calls that may wait for a slot or for the rate limit. */
    public BreakerBuilder maxQueue(int count) {
        return option("max_queue", count);
    }

    /** How long they may wait. */
    public BreakerBuilder maxWait(Duration time) {
        return option("max_wait", time);
    }

    /** Past this queue length, newcomers are dropped at random. */
    public BreakerBuilder shedAbove(int count) {
        return option("shed_above", count);
    }

    /** A registry's shared bulkhead, in place of the breaker's own. */
    public BreakerBuilder bulkhead(String text) {
        return option("bulkhead", text);
    }

    /** The time for one attempt. */
    public BreakerBuilder timeout(Duration time) {
        return option("timeout", time);
    }

    /** The time for the whole call, with its waits and retries. */
    public BreakerBuilder deadline(Duration time) {
        return option("deadline", time);
    }

    /** An attempt that its caller cancels after this long may count as a timeout. */
    public BreakerBuilder abandonedAfter(Duration time) {
        return option("abandoned_after", time);
    }

    /** Attempts after the first. */
    public BreakerBuilder retries(int count) {
        return option("retries", count);
    }

    /** The delay before the first retry, which doubles for each later one. */
    public BreakerBuilder retryDelay(Duration time) {
        return option("retry_delay", time);
    }

    /** The cap on that delay. */
    public BreakerBuilder retryDelayMax(Duration time) {
        return option("retry_delay_max", time);
    }

    /** The share of the delay that chance may take off. */
    public BreakerBuilder retryJitter(double share) {
        return option("retry_jitter", share);
    }

    /** The share of a retry that each call earns. */
    public BreakerBuilder retryBudget(double share) {
        return option("retry_budget", share);
    }

    /** How far the breaker acts on what it sees. */
    public BreakerBuilder mode(Mode mode) {
        return option("mode", mode);
    }

    /** The share of processes that must be failing to open the fleet. */
    public BreakerBuilder quorum(double share) {
        return option("quorum", share);
    }

    /** How often counts go to the store, or a storage is read. */
    public BreakerBuilder syncInterval(Duration time) {
        return option("sync_interval", time);
    }

    /** Keeps a histogram of durations by command, for {@link Registry#prometheus}. */
    public BreakerBuilder histogram(boolean enabled) {
        return option("histogram", enabled);
    }

    /** Fixes all randomness. */
    public BreakerBuilder seed(long seed) {
        return option("seed", seed);
    }

    /** A bundle of values: {@code coldfusion}, {@code breaker_box} or {@code mjolnir}. */
    public BreakerBuilder preset(String text) {
        return option("preset", text);
    }
}
