package libbreaker.test;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.CircuitOpenException;
import libbreaker.Event;
import libbreaker.LogGuard;
import libbreaker.ManualClock;
import libbreaker.Mode;
import libbreaker.Monitor;
import libbreaker.Permit;
import libbreaker.Registry;
import libbreaker.Storage;

/**
 * A program that uses the library from every depth near the end of the stack, and checks that nothing is lost.
 * Each feature's first use is at the very end, where a class would fail to initialise. Its own code there only counts.
 */
public final class Overflows {
    private static final Exception FAULT = new Exception();
    /** More depths are tried after the first that works, since a later try may need more room. */
    private static final int SUCCESSES = 40;

    private static int overflows;
    private static int successes;
    private static Throwable unexpected;

    private Overflows() {}

    public static void main(String[] arguments) throws Exception {
        fromEveryDepth("loading", () -> Breaker.builder("first").build());
        calls();
        changesOfState();
        customState();
        storage();
        readings();
        aWaiter();
        nestedCalls();
    }

    /** This comes last, since the frames that the compilers have made by now are smaller than the interpreter's. */
    private static void nestedCalls() throws Exception {
        Breaker breaker = Breaker.builder("nested").maxConcurrent(1_000_000).timeout(Duration.ofMinutes(1)).build();
        for (int padding = 0; padding < 60; padding++) {
            try {
                nest(breaker, padding);
            } catch (StackOverflowError expected) {
                checkIdle("nesting", breaker);
            }
        }
    }

    private static int nest(Breaker breaker, int padding) throws Exception {
        return padding > 0 ? nest(breaker, padding - 1) + 1 : breaker.execute(() -> nest(breaker, 0));
    }

    /** Runs the action at the end of the stack, and then from one frame further up each time. */
    private static void fromEveryDepth(String name, Callable<?> action) throws Exception {
        for (int round = 0; round < 3; round++) {
            overflows = 0;
            successes = 0;
            descend(action);
            if (unexpected != null) {
                throw new AssertionError(name, unexpected);
            }
            check(name, overflows > 0 && successes == SUCCESSES);
            action.call();
        }
    }

    private static void descend(Callable<?> action) {
        try {
            descend(action);
        } catch (StackOverflowError end) {
            // The action is tried from here.
        }
        if (successes < SUCCESSES) {
            try {
                action.call();
                successes++;
            } catch (StackOverflowError overflow) {
                overflows++;
            } catch (InternalError linking) {
                // The JDK wraps an overflow in this while it links a lambda.
                overflows++;
            } catch (Throwable other) {
                unexpected = other;
            }
        }
    }

    private static void check(String what, boolean holds) {
        if (!holds) {
            throw new AssertionError(what);
        }
    }

    /** With one slot, a slot that is lost shows as a rejection. */
    private static void checkIdle(String name, Breaker breaker) throws Exception {
        check(name + " left " + breaker.snapshot(), breaker.snapshot().inFlight() == 0);
        check(name + " refuses", breaker.execute(() -> "fine").equals("fine"));
        check(name + " left a time limit", Breaker.remaining().isEmpty());
    }

    private static void calls() throws Exception {
        Callable<Object> failing = () -> {
            throw FAULT;
        };
        Callable<Object> working = () -> 1;
        Callable<CompletableFuture<Object>> staged = () -> CompletableFuture.completedFuture(1);
        for (String kind : List.of("lane", "slots", "heard", "measured", "timeout", "retries", "hedges")) {
            BreakerBuilder builder = Breaker.builder(kind).minCalls(1_000_000).failingFor(Duration.ofHours(1))
                    .fallback(error -> error == FAULT ? 0 : null);
            Breaker breaker = builder.option("max_concurrent", kind.equals("lane") ? null : 1000)
                    .monitor(kind.equals("heard") ? new Monitor() {} : null)
                    .timeout(kind.equals("timeout") ? Duration.ofMinutes(1) : null)
                    .histogram(kind.equals("measured"))
                    .hedgeAfter(kind.equals("hedges") ? Duration.ofMinutes(1) : null)
                    .retries(kind.equals("retries") ? 1 : 0).retryDelay(Duration.ZERO).build();
            for (Event.Kind heard : kind.equals("heard") ? Event.Kind.values() : new Event.Kind[0]) {
                breaker.on(heard, Event::duration);
            }
            if (kind.equals("measured")) {
                breaker.on(Event.Kind.SUCCESS, Event::duration);
                breaker.configure(options -> options.retryIf(error -> true));
            }
            fromEveryDepth(kind + " success", () -> breaker.execute(working));
            fromEveryDepth(kind + " failure", () -> breaker.withCommand("c").execute(failing));
            fromEveryDepth(kind + " result", () -> breaker.tryExecute(failing));
            fromEveryDepth(kind + " permit", () -> {
                try (Permit permit = breaker.start()) {
                    permit.success();
                }
                return null;
            });
            fromEveryDepth(kind + " stage", () -> {
                if (breaker.executeAsync(staged).isCompletedExceptionally()) {
                    throw new StackOverflowError();
                }
                return null;
            });
            checkIdle(kind, breaker);
            breaker.configure(options -> options.maxConcurrent(1));
            checkIdle(kind, breaker);
        }
    }

    private static void changesOfState() throws Exception {
        Breaker breaker = Breaker.builder("changes").consecutiveFailures(1).openFor(Duration.ofHours(1)).build();
        List<Event.Kind> heard = new ArrayList<>();
        breaker.on(Event.Kind.OPENED, event -> heard.add(event.kind()));
        breaker.on(Event.Kind.CLOSED, event -> heard.add(event.kind()));
        Callable<Object> failing = () -> {
            throw FAULT;
        };
        fromEveryDepth("changes", () -> {
            breaker.reset();
            breaker.tryExecute(failing);
            return breaker.tryExecute(failing);
        });
        breaker.reset();
        check("each failure opened the circuit", heard.size() == 2 * breaker.snapshot().failures());
        for (int i = 0; i < heard.size(); i++) {
            check("changes alternate", heard.get(i) == (i % 2 == 0 ? Event.Kind.OPENED : Event.Kind.CLOSED));
        }
        breaker.trip();
        fromEveryDepth("rejections", () -> (CircuitOpenException) breaker.tryExecute(failing).error());
    }

    private static void customState() throws Exception {
        int[] ended = {0};
        ExtensionTest.Switch state = new ExtensionTest.Switch() {
            @Override
            public void trackRequestSuccess(Object token) {
                ended[0]++;
            }
        };
        Breaker breaker = Breaker.builder("custom").state(state).build();
        Callable<Object> working = () -> 1;
        fromEveryDepth("custom state", () -> breaker.execute(working));
        check("the lock is free", Threads.spawn(() -> breaker.execute(working)).get().equals(1));
        checkIdle("custom state", breaker);
        check("each start was ended", state.tokens == ended[0]);
    }

    private static void storage() throws Exception {
        int[] stored = {0};
        Breaker breaker = Breaker.builder("stored").failureCount(100_000).storage(new Storage() {
            @Override
            public void fail(long at) {
                stored[0]++;
            }

            @Override
            public void clear() {}

            @Override
            public long[] allSince(long at) {
                return new long[0];
            }

            @Override
            public OptionalLong lastFailureTime() {
                return OptionalLong.empty();
            }
        }).build();
        Callable<Object> failing = () -> {
            throw FAULT;
        };
        fromEveryDepth("storage", () -> breaker.tryExecute(failing));
        checkIdle("storage", breaker);
        check("each failure was stored", stored[0] == breaker.snapshot().failures());
    }

    private static void readings() throws Exception {
        fromEveryDepth("default registry", Registry::defaultRegistry);
        Registry registry = new Registry(Map.of("bulkheads", Map.of("db", Map.of("max_concurrent", 1))));
        fromEveryDepth("get", () -> registry.get("a"));
        Breaker breaker = registry.get("a");
        registry.on(Event.Kind.OPENED, Event::rule);
        int options = breaker.snapshot().options().size();
        fromEveryDepth("snapshot", () -> {
            check("every option is read", breaker.snapshot().options().size() == options);
            return breaker.summary() + breaker.state();
        });
        fromEveryDepth("registry", () -> registry.snapshot() + registry.prometheus());
        // These are made here because Java 21 gives up for good on a lambda whose linking overflows.
        Consumer<BreakerBuilder> open = changes -> changes.mode(Mode.FORCE_OPEN);
        Consumer<BreakerBuilder> enforce = changes -> changes.mode(Mode.ENFORCE);
        fromEveryDepth("configure", () -> {
            breaker.configure(open);
            breaker.configure(enforce);
            return null;
        });
        fromEveryDepth("clock", ManualClock::new);
        fromEveryDepth("log guard", LogGuard::new);
        LogGuard guard = new LogGuard();
        fromEveryDepth("log guard's snapshot", () -> guard.shouldLog(FAULT) ? null : guard.snapshot());
    }

    /** The overflow is the last that its thread does with the library, so the waiter must help itself. */
    private static void aWaiter() throws Exception {
        Breaker breaker = Breaker.builder("queue").maxConcurrent(1).maxQueue(1).build();
        Permit holder = breaker.start();
        FutureTask<String> waiter = Threads.spawn(() -> breaker.execute(() -> "served"));
        Threads.until(() -> breaker.snapshot().queued() == 1);
        successes = SUCCESSES - 1;
        descend(() -> {
            holder.success();
            return null;
        });
        check("the waiter is served", waiter.get().equals("served"));
    }
}
