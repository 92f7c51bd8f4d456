import com.netflix.concurrency.limits.Limit;
import com.netflix.concurrency.limits.Limiter;
import com.netflix.concurrency.limits.limit.Gradient2Limit;
import com.netflix.concurrency.limits.limit.VegasLimit;
import com.netflix.concurrency.limits.limit.WindowedLimit;
import com.netflix.concurrency.limits.limiter.SimpleLimiter;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.ManualClock;

/**
 * Simulates a dependency with a fixed number of workers and a queue, and prints as JSON how many answers reach the
 * clients in time behind each limiter. Times are in microseconds.
 */
final class Overload {
    private static final long MILLISECOND = 1_000;
    private static final long SECOND = 1_000_000;
    private static final long PATIENCE = SECOND;
    private static final long TROUBLE_BEGINS = 30 * SECOND;
    private static final long TROUBLE_ENDS = 90 * SECOND;
    private static final int SEEDS = 3;

    /** How long a worker takes over a request: `median` times a random factor. */
    private record Work(long median, boolean longTailed) {
        long draw(SplittableRandom chance) {
            double factor = longTailed ? Math.exp(1.2 * chance.nextGaussian()) : chance.nextDouble(0.5, 1.5);
            return (long) Math.ceil(median * factor);
        }

        double mean() {
            return longTailed ? median * Math.exp(1.2 * 1.2 / 2) : median;
        }
    }

    private static final Work QUICK = new Work(50 * MILLISECOND, false);
    private static final Work SLOW = new Work(200 * MILLISECOND, false);
    private static final Work LONG_TAILED = new Work(50 * MILLISECOND, true);

    private record Phase(int workers, int callsPerSecond, Work work) {
        double capacityPerSecond() {
            return workers * SECOND / work.mean();
        }
    }

    private record Case(String name, int clients, Phase usual, Phase trouble) {}

    private static final List<Case> CASES = List.of(
            new Case("load doubling", 1, new Phase(40, 600, QUICK), new Phase(40, 1600, QUICK)),
            new Case("capacity falling", 1, new Phase(40, 600, QUICK), new Phase(15, 600, QUICK)),
            new Case("ten clients", 10, new Phase(40, 600, QUICK), new Phase(40, 1600, QUICK)),
            new Case("four workers", 1, new Phase(4, 60, QUICK), new Phase(4, 160, QUICK)),
            new Case("slower", 1, new Phase(400, 600, QUICK), new Phase(400, 600, SLOW)),
            new Case("busier", 1, new Phase(400, 400, QUICK), new Phase(400, 1600, QUICK)),
            new Case("long-tailed latency", 1, new Phase(400, 600, LONG_TAILED), new Phase(400, 600, LONG_TAILED)));

    /** One client's limiter. It either refuses a request, or sends it and watches for the answer. */
    private interface Client {
        void call(Supplier<CompletionStage<Void>> send);
    }

    private record Subject(String name, Function<Overload, Client> newClient) {}

    private static final List<Subject> SUBJECTS = List.of(
            new Subject("adaptive", run -> run.ours(Breaker.builder("overload").option("preset", "adaptive"))),
            new Subject("defaults", run -> run.ours(Breaker.builder("overload"))),
            new Subject("Gradient2", run -> run.netflix(Gradient2Limit.newDefault())),
            new Subject("Vegas", run -> run.netflix(VegasLimit.newDefault())),
            new Subject("Gradient2 windowed", run -> run.netflix(windowed(Gradient2Limit.newDefault()))),
            new Subject("Vegas windowed", run -> run.netflix(windowed(VegasLimit.newDefault()))));

    private record Request(long sent, long work, CompletableFuture<Void> answer) {}

    private record Event(long time, long order, Runnable action) implements Comparable<Event> {
        @Override
        public int compareTo(Event other) {
            return time != other.time ? Long.compare(time, other.time) : Long.compare(order, other.order);
        }
    }

    /** The trouble's answers, added up over the seeds. */
    private static final class Tally {
        long possible;
        long answers;
        long took;
        long unloaded;
    }

    private final Case scenario;
    private final Tally tally;
    private final SplittableRandom chance;
    private final List<Client> clients;
    private final Queue<Event> events = new PriorityQueue<>();
    private final Queue<Request> queue = new ArrayDeque<>();
    /** Null for the peers, which read `now`. Advancing it takes most of a run's time. */
    private ManualClock clock;
    private long now;
    private long scheduled;
    private int busyWorkers;
    private long answersWithNoQueue;

    private Overload(Case scenario, Subject subject, int seed, Tally tally) {
        this.scenario = scenario;
        this.tally = tally;
        chance = new SplittableRandom(seed);
        clients = Stream.generate(() -> subject.newClient.apply(this)).limit(scenario.clients).toList();
    }

    public static void main(String[] args) {
        List<String> rows = new ArrayList<>();
        for (Case scenario : CASES) {
            boolean overloaded = scenario.trouble.callsPerSecond > scenario.trouble.capacityPerSecond();
            for (Subject subject : SUBJECTS) {
                Tally tally = new Tally();
                for (int seed = 0; seed < SEEDS; seed++) {
                    new Overload(scenario, subject, seed, tally).run();
                }
                rows.add(String.format(Locale.ROOT, """
                        {"case": "%s", "overloaded": %b, "subject": "%s", "possible": %d, "answers": %d, \
                        "took": %d, "unloaded": %d}""",
                        scenario.name, overloaded, subject.name, tally.possible, tally.answers, tally.took,
                        tally.unloaded));
            }
        }
        System.out.println("[" + String.join(",\n", rows) + "]");
    }

    /** Permits never time out, so these are whole calls, which the breaker's own timeout ends on the manual clock. */
    private Client ours(BreakerBuilder builder) {
        if (clock == null) {
            clock = new ManualClock();
        }
        Breaker breaker = builder.timeout(duration(PATIENCE)).clock(clock).option("seed", "1").build();
        return send -> breaker.tryExecuteAsync(send::get);
    }

    private Client netflix(Limit limit) {
        Limiter<Void> limiter = SimpleLimiter.newBuilder().limit(limit).nanoClock(() -> 1_000 * now).build();
        return send -> limiter.acquire(null).ifPresent(slot -> send.get().whenComplete((answer, gaveUp) -> {
            if (gaveUp == null) {
                slot.onSuccess();
            } else {
                slot.onDropped();
            }
        }));
    }

    private static Limit windowed(Limit limit) {
        return WindowedLimit.newBuilder().build(limit);
    }

    private void run() {
        after(0, this::arrive);
        while (events.element().time < TROUBLE_ENDS) {
            Event event = events.remove();
            Duration step = duration(event.time - now);
            now = event.time;
            if (clock != null) {
                clock.advance(step);
            }
            event.action.run();
        }
        long capacity = Math.round(scenario.trouble.capacityPerSecond() * (TROUBLE_ENDS - TROUBLE_BEGINS) / SECOND);
        tally.possible += Math.min(capacity, answersWithNoQueue);
    }

    /** Draws the same numbers whatever the limiter decides, so that every subject meets the same traffic. */
    private void arrive() {
        long work = phase().work.draw(chance);
        if (work < PATIENCE && inTrouble(now + work)) {
            answersWithNoQueue++;
        }
        clients.get(chance.nextInt(clients.size())).call(() -> send(work));
        after(Math.round(chance.nextExponential() * SECOND / phase().callsPerSecond), this::arrive);
    }

    private CompletionStage<Void> send(long work) {
        Request request = new Request(now, work, new CompletableFuture<>());
        // A moment after the limit, so that a breaker's own timeout comes first. The request stays in the queue.
        after(PATIENCE + 1, () -> request.answer.cancel(false));
        queue.add(request);
        startWork();
        return request.answer;
    }

    private void startWork() {
        while (busyWorkers < phase().workers && !queue.isEmpty()) {
            Request request = queue.remove();
            busyWorkers++;
            after(request.work, () -> finish(request));
        }
    }

    private void finish(Request request) {
        if (request.answer.complete(null) && inTrouble(now)) {
            tally.answers++;
            tally.took += now - request.sent;
            tally.unloaded += request.work;
        }
        busyWorkers--;
        startWork();
    }

    private Phase phase() {
        return inTrouble(now) ? scenario.trouble : scenario.usual;
    }

    private void after(long delay, Runnable action) {
        events.add(new Event(now + delay, scheduled++, action));
    }

    private static boolean inTrouble(long time) {
        return TROUBLE_BEGINS <= time && time < TROUBLE_ENDS;
    }

    private static Duration duration(long microseconds) {
        return Duration.ofNanos(1_000 * microseconds);
    }
}
