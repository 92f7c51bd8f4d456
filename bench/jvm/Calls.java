package bench;

import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.Callable;
import libbreaker.Breaker;
import libbreaker.Event;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;

/** One call through each library. Both watch a failure rate over ten seconds, and threads share one breaker. */
@State(Scope.Benchmark)
public class Calls {
    @Param({"healthy", "bulkhead", "heard", "measured", "adaptive", "failing", "rejected"})
    public String kind;

    private Breaker ours;
    private CircuitBreaker peer;
    private Callable<Object> target = () -> "value";
    /** The target, inside the peer's bulkhead if there is one. */
    private Callable<Object> peerTarget;

    @Setup
    public void setUp() {
        boolean failing = kind.equals("failing");
        // Every failure goes through the window and the rules, but there are never enough calls to open.
        int minCalls = failing ? 1_000_000_000 : 20;
        ours = Breaker.builder("ours").minCalls(minCalls).option("failingFor", failing ? "1h" : null)
                .openFor(Duration.ofHours(1)).build();
        peer = CircuitBreaker.of("peer", CircuitBreakerConfig.custom()
                .slidingWindow(10, minCalls, CircuitBreakerConfig.SlidingWindowType.TIME_BASED)
                .waitDurationInOpenState(Duration.ofHours(1)).build());
        if (failing) {
            Exception error = new IOException();
            target = () -> {
                throw error;
            };
        }
        peerTarget = target;
        if (kind.equals("bulkhead")) {
            ours.configure(options -> options.maxConcurrent(10));
            Bulkhead bulkhead = Bulkhead.of("peer", BulkheadConfig.custom().maxConcurrentCalls(10).build());
            peerTarget = Bulkhead.decorateCallable(bulkhead, target);
        } else if (kind.equals("heard")) {
            ours.on(Event.Kind.SUCCESS, event -> {});
            peer.getEventPublisher().onSuccess(event -> {});
        } else if (kind.equals("measured")) {
            ours.configure(options -> options.timeout(Duration.ofSeconds(1)).histogram(true));
        } else if (kind.equals("adaptive")) {
            ours = Breaker.builder("ours").preset("adaptive").build();
        } else if (kind.equals("rejected")) {
            ours.trip();
            peer.transitionToOpenState();
        }
    }

    @Benchmark
    public Object ours() {
        try {
            return ours.execute(target);
        } catch (Exception error) {
            return error;
        }
    }

    @Benchmark
    public Object peer() {
        try {
            return peer.executeCallable(peerTarget);
        } catch (Exception error) {
            return error;
        }
    }
}
