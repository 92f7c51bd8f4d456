import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.Registry;
import libbreaker.Result;
import libbreaker.Rule;
import libbreaker.Snapshot;

/** The same as busy_member.py, in Java. Usage: java BusyMember CONFIG NAME,NAME... */
final class BusyMember {
    private static final Map<String, Long> counts = new ConcurrentHashMap<>();
    private static final Set<String> effects = ConcurrentHashMap.newKeySet();
    private static volatile boolean down;
    private static volatile boolean stopped;

    public static void main(String[] arguments) throws Exception {
        Registry registry = Registry.load(Path.of(arguments[0]));
        registry.on(Event.Kind.STORE_ERROR, event -> System.out.println("event store_error"));
        registry.on(Event.Kind.REJECTED, event -> note("dry_run", event.dryRun()));
        registry.on(Event.Kind.HEDGE, event -> note("hedges", event.attempt() == 5));
        registry.on(Event.Kind.RETRY, event -> note("retry_factor", event.delay().get().toMillis() == 3));
        registry.on(Event.Kind.OPENED, event -> note("adaptive_circuit", event.rule().get() == Rule.FAILURE_SCORE));
        List<Breaker> breakers = Stream.of(arguments[1].split(",")).map(registry::get).toList();
        List<Thread> callers = breakers.stream().map(breaker -> new Thread(() -> keepCalling(breaker))).toList();
        callers.forEach(Thread::start);

        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String command = input.readLine(); command != null; command = input.readLine()) {
            System.out.println(switch (command) {
                case "states" -> ofEach(breakers, Breaker::state);
                case "call" -> ofEach(breakers, breaker -> breaker.tryExecute(() -> "value").status());
                case "ready" -> registry.ready();
                case "stop" -> stop(callers, breakers);
                default -> {
                    down = command.equals("down");
                    yield command;
                }
            });
        }
    }

    private static String ofEach(List<Breaker> breakers, Function<Breaker, Object> action) {
        return breakers.stream().map(action).map(String::valueOf).collect(Collectors.joining(" "));
    }

    private static void keepCalling(Breaker breaker) {
        for (long number = 0; !stopped; number++) {
            AtomicInteger slowAttempts = new AtomicInteger(number % 50 == 0 ? 4 : 0);
            Result<String> result = breaker.tryExecuteAsync(() -> {
                add("targets_run", 1);
                if (down) {
                    throw new IOException("down");
                }
                return slowAttempts.getAndDecrement() > 0
                        ? new CompletableFuture<String>().completeOnTimeout("value", 100, TimeUnit.MILLISECONDS)
                        : CompletableFuture.completedFuture("value");
            }).join();
            add("attempts", result.attempts());
            add("values", result.ok() ? 1 : 0);
            LockSupport.parkNanos(5_000_000);
        }
    }

    private static String stop(List<Thread> callers, List<Breaker> breakers) throws InterruptedException {
        stopped = true;
        for (Thread caller : callers) {
            caller.join();
        }
        for (Breaker breaker : breakers) {
            Snapshot end = breaker.snapshot();
            Map.of("successes", end.successes(), "failures", end.failures(), "timeouts", end.timeouts(),
                    "ignored", end.ignored(), "hedges", end.hedges(), "injected_failures", end.injectedFailures(),
                    "injected_delays", end.injectedDelays(), "in_flight", end.inFlight(), "queued", end.queued())
                    .forEach(BusyMember::add);
        }
        return counts.entrySet().stream().map(entry -> "\"" + entry.getKey() + "\": " + entry.getValue())
                .collect(Collectors.joining(", ", "{", "}"));
    }

    private static void add(String name, long amount) {
        counts.merge(name, amount, Long::sum);
    }

    private static void note(String option, boolean tookEffect) {
        if (tookEffect && effects.add(option)) {
            System.out.println("event " + option);
        }
    }
}
