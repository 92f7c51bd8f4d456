package bench;

import java.io.IOException;
import java.lang.ref.Reference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import libbreaker.Breaker;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.runner.Runner;
import org.openjdk.jmh.runner.RunnerException;
import org.openjdk.jmh.runner.options.OptionsBuilder;
import org.openjdk.jmh.runner.options.TimeValue;
import org.openjdk.jmh.runner.options.VerboseMode;

/** Runs each case for us and then for the peer, and prints the rows as JSON. */
public final class Main {
    private static final String HOST = "Java " + Runtime.version().feature();
    private static final boolean FOREIGN = Runtime.version().feature() >= 22;
    private static final String PEER = "resilience4j 2.4";
    private static final int TURNS = 3;
    private static final List<String> ROWS = new ArrayList<>();

    private Main() {}

    public static void main(String[] arguments) throws Exception {
        long began = System.nanoTime();
        Breaker.builder("first").build().execute(() -> 1);
        value("import and first call", (System.nanoTime() - began) / 1e6, "ms");
        value("memory of an idle breaker", bytesEach(100_000), "bytes");

        Callable<Double> peer = () -> nanos("peer", "healthy", 1);
        compare("healthy call", "healthy", 1, FOREIGN ? 1.5 : 1.0);
        compare("healthy call, timeout and histogram", () -> nanos("ours", "measured", 1), PEER, peer, null);
        compare("healthy call, adaptive preset", () -> nanos("ours", "adaptive", 1), "our defaults",
                () -> nanos("ours", "healthy", 1), 0.6);
        compare("healthy call, bulkhead", "bulkhead", 1, 1.0);
        compare("healthy call, success listener", "heard", 1, 1.0);
        compare("healthy call, two threads", "healthy", 2, FOREIGN ? 1.5 : null);
        compare("failing call", "failing", 1, FOREIGN ? 1.0 : null);
        compare("rejected call", "rejected", 1, FOREIGN ? 1.0 : null);
        if (FOREIGN) {
            compare("healthy call through JNA", () -> nanos("ours", "healthy", 1, "jna"), PEER, peer, null);
        }
        System.out.println("[\n" + String.join(",\n", ROWS) + "\n]");
    }

    private static void compare(String name, String kind, int threads, Double target) throws Exception {
        compare(name, () -> nanos("ours", kind, threads), PEER, () -> nanos("peer", kind, threads), target);
    }

    /** The two take turns, since the machine's speed drifts, and each gives its median. */
    private static void compare(String name, Callable<Double> ours, String peer, Callable<Double> theirs, Double target)
            throws Exception {
        double[] ourTimes = new double[TURNS];
        double[] theirTimes = new double[TURNS];
        for (int turn = 0; turn < TURNS; turn++) {
            ourTimes[turn] = ours.call();
            theirTimes[turn] = theirs.call();
        }
        Arrays.sort(ourTimes);
        Arrays.sort(theirTimes);
        row(name, "\"peer\": \"%s\", \"ours_ns\": %.1f, \"peer_ns\": %.1f, \"target\": %s", peer, ourTimes[TURNS / 2],
                theirTimes[TURNS / 2], target);
    }

    private static void value(String name, double value, String unit) {
        row(name, "\"value\": %.0f, \"unit\": \"%s\"", value, unit);
    }

    private static void row(String name, String format, Object... values) {
        ROWS.add("{\"host\": \"" + HOST + "\", \"case\": \"" + name + "\", "
                + String.format(Locale.ROOT, format, values) + "}");
    }

    private static double nanos(String who, String kind, int threads) throws RunnerException {
        return nanos(who, kind, threads, FOREIGN ? "foreign" : "jna");
    }

    /** The median of a fresh JVM's iterations. */
    private static double nanos(String who, String kind, int threads, String backend) throws RunnerException {
        return new Runner(new OptionsBuilder().include("Calls." + who).param("kind", kind).threads(threads)
                // Java 17 lacks the option, which keeps JMH's own use of Unsafe quiet.
                .jvmArgs("-XX:+IgnoreUnrecognizedVMOptions", "--sun-misc-unsafe-memory-access=allow",
                        "--enable-native-access=ALL-UNNAMED", "-Dlibbreaker.backend=" + backend,
                        // In a virtual machine, the page faults of a growing heap can cost more than the calls.
                        "-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch")
                .mode(Mode.AverageTime).timeUnit(TimeUnit.NANOSECONDS).forks(1)
                .warmupIterations(3).warmupTime(TimeValue.milliseconds(500))
                .measurementIterations(5).measurementTime(TimeValue.milliseconds(150))
                .shouldFailOnError(true).verbosity(VerboseMode.SILENT).build())
                .runSingle().getPrimaryResult().getStatistics().getPercentile(50);
    }

    /** Live heap plus the growth of resident memory, which is all native since the heap is touched beforehand. */
    private static double bytesEach(int count) throws IOException {
        Breaker[] breakers = new Breaker[2 * count];
        long before = 0;
        for (int i = 0; i < breakers.length; i++) {
            // The first half warms up the compiler, whose memory is no breaker's.
            before = i == count ? bytesInUse() : before;
            breakers[i] = Breaker.builder("breaker" + i).build();
        }
        long after = bytesInUse();
        Reference.reachabilityFence(breakers);
        return (after - before) / (double) count;
    }

    private static long bytesInUse() throws IOException {
        System.gc();
        long pages = Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]);
        return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory() + pages * 4096;
    }
}
