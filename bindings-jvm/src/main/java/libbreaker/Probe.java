package libbreaker;

import java.util.concurrent.Callable;

/** A probe that some code is inside, and the probes of other breakers around that one. */
final class Probe {
    /** An array, so that leaving a probe needs no method call, which could overflow the stack. */
    private static final ThreadLocal<Probe[]> INNERMOST = ThreadLocal.withInitial(() -> new Probe[1]);
    /** How many times {@link #call} is running. While it is not, no call needs to look at its thread. */
    private static volatile int entered;

    private final Breaker breaker;
    private final double ticket;
    private final Probe outer;

    /** The outer probe may be null. */
    Probe(Breaker breaker, double ticket, Probe outer) {
        this.breaker = breaker;
        this.ticket = ticket;
        this.outer = outer;
    }

    /** The innermost on this thread, or null. */
    static Probe current() {
        return entered == 0 ? null : INNERMOST.get()[0];
    }

    /** What the core is told of a call or a permit that begins inside {@code innermost}, which may be null. */
    static double ticket(Probe innermost, Breaker breaker) {
        for (Probe probe = innermost; probe != null; probe = probe.outer) {
            if (probe.breaker == breaker) {
                return probe.ticket;
            }
        }
        return Header.NONE;
    }

    <R> R call(Callable<R> work) throws Exception {
        Probe[] innermost = INNERMOST.get();
        Probe before = innermost[0];
        innermost[0] = this;
        synchronized (Probe.class) {
            entered++;
        }
        try {
            return work.call();
        } finally {
            innermost[0] = before;
            synchronized (Probe.class) {
                entered--;
            }
        }
    }
}
