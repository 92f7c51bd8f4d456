package libbreaker.micrometer;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * One of the core's histograms as a timer. Micrometer cannot be handed the counts of buckets, so each new call is
 * recorded with a time that lies in its bucket, chosen so that the sum is right as well.
 */
final class Durations {
    private static final double NANOS_PER_SECOND = 1e9;

    final Timer timer;
    /** In nanoseconds. There is one more bucket, with no bound. */
    private final long[] bounds;
    private long[] recorded;
    private double recordedSeconds;

    Durations(Series series, MeterRegistry target) {
        bounds = series.bounds.stream().filter(Double::isFinite)
                .mapToLong(seconds -> Math.round(seconds * NANOS_PER_SECOND)).toArray();
        recorded = new long[bounds.length + 1];
        timer = Timer.builder(series.name()).tags(series.tags()).description(series.help)
                .serviceLevelObjectives(Arrays.stream(bounds).mapToObj(Duration::ofNanos).toArray(Duration[]::new))
                .register(target);
    }

    void catchUp(Series series) {
        long[] counts = new long[recorded.length];
        Arrays.setAll(counts, at -> series.counts.get(at) - (at == 0 ? 0 : series.counts.get(at - 1)));
        if (IntStream.range(0, counts.length).anyMatch(at -> counts[at] < recorded[at])) {
            // The breaker was evicted and made again.
            recorded = new long[counts.length];
            recordedSeconds = 0;
        }
        long[] added = new long[counts.length];
        Arrays.setAll(added, at -> counts[at] - recorded[at]);
        record(added, (series.value - recordedSeconds) * NANOS_PER_SECOND);
        recorded = counts;
        recordedSeconds = series.value;
    }

    /** Puts every call the same share of the way through its bucket. */
    private void record(long[] calls, double sum) {
        double least = IntStream.range(0, calls.length).mapToDouble(at -> (double) calls[at] * start(at)).sum();
        double spare = Math.max(0, sum - least);
        double room = IntStream.range(0, calls.length).mapToDouble(at -> calls[at] * width(at, spare)).sum();
        double share = spare == 0 ? 0 : Math.min(1, spare / room);
        for (int at = 0; at < calls.length; at++) {
            long nanos = start(at) + Math.round(share * width(at, spare));
            for (long call = 0; call < calls[at]; call++) {
                timer.record(nanos, TimeUnit.NANOSECONDS);
            }
        }
    }

    private long start(int bucket) {
        return bucket == 0 ? 0 : bounds[bucket - 1] + 1;
    }

    private double width(int bucket, double ofTheLast) {
        return bucket == bounds.length ? ofTheLast : bounds[bucket] - start(bucket);
    }
}
