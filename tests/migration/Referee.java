import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import libbreaker.CircuitOpenException;
import libbreaker.Snapshot;
import libbreaker.State;

/**
 * Runs a pair in step. Wherever the two part, it names the difference as the manual does, or fails.
 * It then brings them together again, so that one difference cannot excuse the next.
 */
final class Referee {
    static final class Unlisted extends AssertionError {
        private static final long serialVersionUID = 1;

        Unlisted(String message) {
            super(message);
        }
    }

    private record Running(Traffic.Call call, int generation, CompletableFuture<String> theirs, CompletableFuture<String> ours) {}

    private record Window(long calls, long failures, long slow) {}

    private final Pair pair;
    private final CircuitBreakerConfig config;
    private final Consumer<String> met;
    private final long openFor;
    private final long slowCall;
    private final Map<Traffic.Call, Running> running = new HashMap<>();

    /** The number of times that the circuits have opened or closed. The fields below are of the latest. */
    private int generation;
    private long began;
    private final List<Long> resultTimes = new ArrayList<>();
    private int probes;
    private boolean slowProbe;

    /** The results that resilience4j has counted, and how many as successes. */
    private int theirResults;
    private int theirSuccesses;
    /** Calls of earlier generations than this are never reported to resilience4j. */
    private int forgottenBefore;

    Referee(Pair pair, Consumer<String> met) {
        this.pair = pair;
        this.met = met;
        config = pair.config;
        openFor = config.getWaitIntervalFunctionInOpenState().apply(1);
        slowCall = config.getSlowCallDurationThreshold().toMillis();
        pair.theirs.getEventPublisher().onError(event -> theirResults++).onSuccess(event -> {
            theirResults++;
            theirSuccesses++;
        });
    }

    void run(List<Traffic.Step> steps) {
        for (Traffic.Step step : steps) {
            pair.moveTo(step.time());
            if (step.starts()) {
                start(step.call());
            } else if (running.containsKey(step.call())) {
                end(running.remove(step.call()));
            }
        }
    }

    private void start(Traffic.Call call) {
        CompletableFuture<String> theirs = pair.startTheirs();
        CompletableFuture<String> ours = pair.startOurs();
        if (theirs == null && ours == null) {
            return;
        }
        require(ours != null, "only resilience4j admits a call");
        if (theirs == null && theirState() == State.OPEN) {
            expect("Exact limits", pair.millis() == began + openFor);
            pair.theirs.transitionToHalfOpenState();
            theirs = pair.startTheirs();
        } else if (theirs == null) {
            int permitted = config.getPermittedNumberOfCallsInHalfOpenState();
            long lease = Math.min(openFor, 60_000);
            long holding = current().stream().filter(probe -> pair.millis() < probe.call().start() + lease).count();
            expect("Probe places", probes >= permitted && holding < permitted);
            // Another breaker's rejection counts as nothing, whatever `ignore` is.
            ours.completeExceptionally(new CircuitOpenException("withdrawn", null, ""));
            return;
        }
        probes += theirState() == State.HALF_OPEN ? 1 : 0;
        running.put(call, new Running(call, generation, theirs, ours));
    }

    private void end(Running ended) {
        if (ended.generation() < generation) {
            endLate(ended);
            return;
        }
        Traffic.Call call = ended.call();
        State before = theirState();
        int successes = theirSuccesses;
        Pair.end(ended.theirs(), call.outcome());
        if (call.outcome() == Traffic.Outcome.UNRECORDED) {
            expect("Unrecorded errors", theirSuccesses > successes && weCountNothing(ended));
            restart();
        } else if (call.outcome() == Traffic.Outcome.IGNORED) {
            require(weCountNothing(ended), "an ignored error is counted");
            probes -= before == State.HALF_OPEN ? 1 : 0;
        } else {
            Pair.end(ended.ours(), call.outcome());
            if (before == State.CLOSED) {
                judgeClosed(call);
            } else {
                judgeProbe(call);
            }
        }
    }

    private void endLate(Running late) {
        require(weCountNothing(late), "a late result is counted");
        if (late.generation() < forgottenBefore || late.theirs().isDone()) {
            return;
        }
        State before = theirState();
        int results = theirResults;
        Pair.end(late.theirs(), late.call().outcome());
        // Even an ignored error matters to its half-open circuit, which takes it for a probe and admits one more.
        if (before == State.HALF_OPEN || before == State.CLOSED && theirResults > results) {
            met.accept("Late results");
            restart();
        }
    }

    private boolean weCountNothing(Running ended) {
        Snapshot before = pair.ours.snapshot();
        Pair.end(ended.ours(), ended.call().outcome());
        Snapshot after = pair.ours.snapshot();
        return before.state() == after.state() && window(before).equals(window(after));
    }

    private void judgeClosed(Traffic.Call call) {
        resultTimes.add(pair.millis());
        // A snapshot costs more than all the rest, so while all is quiet the windows are compared only now and then.
        boolean quiet = pair.ours.state() == State.CLOSED && theirState() == State.CLOSED && call.duration() != slowCall;
        if (quiet && resultTimes.size() % 25 != 0) {
            return;
        }
        Snapshot snapshot = pair.ours.snapshot();
        CircuitBreaker.Metrics metrics = pair.theirs.getMetrics();
        Window ours = window(snapshot);
        Window theirs = new Window(metrics.getNumberOfBufferedCalls(), metrics.getNumberOfFailedCalls(), metrics.getNumberOfSlowCalls());
        boolean agreed = snapshot.state() == theirState();

        if (call.duration() == slowCall) {
            Window butForThis = new Window(ours.calls(), ours.failures(), ours.slow() - 1);
            expect("Exact limits", butForThis.equals(theirs) || differsByStep(butForThis, theirs));
            restart();
        } else if (!ours.equals(theirs)) {
            require(differsByStep(ours, theirs), "the windows hold " + theirs + " and " + ours);
            if (!agreed) {
                met.accept("Window steps");
                restart();
            }
        } else if (!agreed) {
            require(theirState() == State.OPEN, "only libbreaker opens, on " + ours);
            if (call.outcome() == Traffic.Outcome.SUCCESS && call.duration() < slowCall) {
                met.accept("Opening on a success");
            } else {
                long older = current().stream().filter(other -> other.call().number() < call.number()).count();
                boolean tooSlow = metrics.getSlowCallRate() >= config.getSlowCallRateThreshold();
                expect("Overtaken calls", !tooSlow && 100f * ours.failures() / (ours.calls() + older) < config.getFailureRateThreshold());
            }
            pair.ours.trip();
        }
        if (theirState() == State.OPEN) {
            nextGeneration();
        }
    }

    /** Whether the windows are of time, and differ only by results from the oldest step of ours or of theirs. */
    private boolean differsByStep(Window ours, Window theirs) {
        long length = 1000L * config.getSlidingWindowSize();
        long gap = Math.abs(ours.calls() - theirs.calls());
        return config.getSlidingWindowType() == CircuitBreakerConfig.SlidingWindowType.TIME_BASED
                && resultsWithin(length * 9 / 10) <= ours.calls() && ours.calls() <= resultsWithin(length)
                && Math.abs(ours.failures() - theirs.failures()) <= gap && Math.abs(ours.slow() - theirs.slow()) <= gap;
    }

    private long resultsWithin(long age) {
        return resultTimes.stream().filter(time -> pair.millis() - time < age).count();
    }

    private void judgeProbe(Traffic.Call call) {
        slowProbe |= call.duration() >= slowCall;
        State verdict = pair.ours.state();
        boolean early = verdict != State.HALF_OPEN && theirState() == State.HALF_OPEN;
        if (early) {
            finishTheirProbes(verdict == State.OPEN ? Traffic.Outcome.SUCCESS : Traffic.Outcome.FAILURE);
        }
        if (verdict != theirState()) {
            expect("Slow probes", slowProbe);
            restart();
        } else if (verdict != State.HALF_OPEN) {
            if (early) {
                met.accept("Early verdict");
            }
            nextGeneration();
        }
    }

    /** Our verdict was certain if resilience4j comes to it even when all its other probes speak against it. */
    private void finishTheirProbes(Traffic.Outcome contrary) {
        for (Running probe : current()) {
            if (theirState() == State.HALF_OPEN) {
                slowProbe |= pair.millis() - probe.call().start() > slowCall;
                Pair.end(probe.theirs(), contrary);
            }
        }
        while (theirState() == State.HALF_OPEN) {
            Pair.end(Objects.requireNonNull(pair.startTheirs()), contrary);
        }
    }

    private List<Running> current() {
        return running.values().stream().filter(it -> it.generation() == generation)
                .sorted(Comparator.comparingInt(it -> it.call().number())).toList();
    }

    private void restart() {
        pair.theirs.reset();
        pair.ours.reset();
        nextGeneration();
        forgottenBefore = generation;
    }

    private void nextGeneration() {
        generation++;
        began = pair.millis();
        resultTimes.clear();
        probes = 0;
        slowProbe = false;
    }

    private State theirState() {
        return State.valueOf(pair.theirs.getState().name());
    }

    private static Window window(Snapshot snapshot) {
        return new Window(snapshot.windowCalls(), snapshot.windowFailures(), snapshot.windowSlow());
    }

    private void expect(String difference, boolean fits) {
        require(fits, "the circuits part, but not by \"" + difference + "\"");
        met.accept(difference);
    }

    private void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new Unlisted("at %d ms %s: resilience4j is %s, and %s under %s"
                    .formatted(pair.millis(), otherwise, theirState(), pair.ours.summary(), pair.ours.snapshot().options()));
        }
    }
}
