package libbreaker;

import java.time.Duration;

/** What a caller asks of its own calls. A null leaves the choice to the command or the breaker. */
final class Plan {
    static final Plan PLAIN = new Plan(null, null, null);

    /** With its NUL. */
    final byte[] command;
    final Duration timeout;
    /** Any number, since the core checks it and CFML has no other kind. */
    final Double retries;

    Plan(byte[] command, Duration timeout, Double retries) {
        this.command = command;
        this.timeout = timeout;
        this.retries = retries;
    }

    /** Other numbers of retries go to the core first, which may refuse them. */
    boolean fitsLane() {
        return command == null && timeout == null && (retries == null || retries.equals(0.0));
    }
}
