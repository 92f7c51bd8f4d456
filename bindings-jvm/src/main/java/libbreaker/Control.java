package libbreaker;

import java.time.Duration;

/** A task of one input: a reading, a reset, a trip and the like. */
final class Control extends Task {
    private final int kind;
    private Duration time;
    private int slot;

    private Control(Breaker breaker, int kind) {
        super(breaker);
        this.kind = kind;
    }

    /** For an input that has no fields. */
    static void run(Breaker breaker, int kind) {
        new Control(breaker, kind).runGuarded();
    }

    static void trip(Breaker breaker, Duration period) {
        Control control = new Control(breaker, Header.INPUT_TRIP);
        control.time = period;
        control.runGuarded();
    }

    static void recordFallback(Breaker breaker, Exception error) {
        Control control = new Control(breaker, Header.INPUT_FALLBACK);
        control.reported = error;
        control.runGuarded();
    }

    static void release(Breaker breaker, int slot) {
        Control control = new Control(breaker, Header.INPUT_RELEASE);
        control.slot = slot;
        control.runGuarded();
    }

    /** A custom state's summary, or null. */
    static String summary(Breaker breaker) {
        Control control = new Control(breaker, Header.INPUT_SUMMARY);
        control.runGuarded();
        return control.interpreter().summary;
    }

    @Override
    void work() {
        interpreter().input().setTime(time).set(Layout.INPUT_ID, slot);
        interpreter().drive(kind);
    }

    /** Nobody else would free the slot, and freeing it twice does no harm. */
    @Override
    void brokeDown(Throwable cause) {
        if (kind == Header.INPUT_RELEASE && cause instanceof StackOverflowError) {
            work();
        }
    }
}
