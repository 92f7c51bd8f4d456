package libbreaker;

import java.time.Duration;
import java.util.Locale;
import java.util.Optional;

/** Something that happened to a breaker. */
public final class Event {
    static final int WORDS = 16;

    private static final int DRY_RUN = 1;
    private static final int TIMED_OUT = 8;
    private static final Kind[] KINDS = Kind.values();

    /** What happened. Later releases may add members. */
    public enum Kind {
        STARTED, SUCCESS, FAILURE, IGNORED, REJECTED, RETRY, FALLBACK, COMPLETED, OPENED, HALF_OPENED, CLOSED,
                STORE_ERROR;

        /** The word that every other host uses, such as {@code half_opened}. */
        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    /** How a call hands over its ending. */
    public enum Form {
        THROW, RETURN;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    private final Kind kind;
    private final int flags;
    private final Reason reason;
    private final Status status;
    private final int attempts;
    private final String breaker;
    private final String command;
    private final String bulkhead;
    private final Rule rule;
    private final String message;
    private final Duration duration;
    private final Duration targetDuration;
    private final Duration retryAfter;
    private final State previous;
    private final long windowCalls;
    private final long windowFailures;
    private final long windowSlow;
    private final long consecutiveFailures;
    private Exception error;

    Event(Struct fields) {
        kind = KINDS[Integer.numberOfTrailingZeros(fields.int32())];
        flags = fields.int32();
        reason = fields.reason();
        status = Status.values()[fields.int32()];
        attempts = (int) fields.int64();
        breaker = fields.text();
        command = fields.text();
        bulkhead = fields.text();
        String word = fields.text();
        rule = word == null ? null : Rule.valueOf(word.toUpperCase(Locale.ROOT));
        message = fields.text();
        duration = fields.duration();
        targetDuration = fields.duration();
        retryAfter = fields.duration();
        previous = State.values()[fields.int32()];
        windowCalls = fields.int64();
        windowFailures = fields.int64();
        windowSlow = fields.int64();
        consecutiveFailures = fields.int64();
    }

    /** Completes the event, before anyone sees it, given the error of the call that caused it. */
    Event with(Exception cause) {
        switch (kind) {
            case FAILURE:
            case IGNORED:
            case RETRY:
            case FALLBACK:
            case COMPLETED:
                error = cause;
                break;
            case REJECTED:
                error = cause instanceof RejectedException
                        ? cause : RejectedException.of(message, reason, retryAfter, message);
                break;
            case STORE_ERROR:
                error = new BreakerException(message);
                break;
            default:
        }
        return this;
    }

    public Kind kind() {
        return kind;
    }

    /** The breaker's name. */
    public String breaker() {
        return breaker;
    }

    public Optional<String> command() {
        return Optional.ofNullable(command);
    }

    /** The shared bulkhead that the breaker uses. */
    public Optional<String> bulkhead() {
        return Optional.ofNullable(bulkhead);
    }

    /** Of the attempt, or for {@code COMPLETED} of the whole call. */
    public Optional<Duration> duration() {
        return Optional.ofNullable(kind == Kind.RETRY ? null : duration);
    }

    /** Of {@code RETRY}: how long it was put off. */
    public Optional<Duration> delay() {
        return Optional.ofNullable(kind == Kind.RETRY ? duration : null);
    }

    /** Of {@code COMPLETED}: the time spent in the target. */
    public Optional<Duration> targetDuration() {
        return Optional.ofNullable(targetDuration);
    }

    public Optional<Exception> error() {
        return Optional.ofNullable(error);
    }

    /** Of {@code REJECTED}. */
    public Optional<Reason> reason() {
        return Optional.ofNullable(reason);
    }

    /** Of {@code REJECTED} and {@code OPENED}. */
    public Optional<Duration> retryAfter() {
        return Optional.ofNullable(retryAfter);
    }

    /** Of {@code REJECTED}: the call ran all the same. */
    public boolean dryRun() {
        return (flags & DRY_RUN) != 0;
    }

    /** Of {@code FAILURE}: it was a timeout. */
    public boolean timedOut() {
        return (flags & TIMED_OUT) != 0;
    }

    /** Of {@code OPENED}: the state before. */
    public Optional<State> previous() {
        return Optional.ofNullable(kind == Kind.OPENED ? previous : null);
    }

    /** Of {@code OPENED}: what opened the circuit. */
    public Optional<Rule> rule() {
        return Optional.ofNullable(rule);
    }

    /** Of {@code OPENED}, like the next three: a figure that the rule saw. Otherwise 0. */
    public long windowCalls() {
        return windowCalls;
    }

    public long windowFailures() {
        return windowFailures;
    }

    public long windowSlow() {
        return windowSlow;
    }

    public long consecutiveFailures() {
        return consecutiveFailures;
    }

    /** Of {@code OPENED}, {@code REJECTED} and {@code STORE_ERROR}: a line for people. */
    public Optional<String> message() {
        return Optional.ofNullable(message);
    }

    /** Of {@code RETRY}: the number of the attempt that starts, from 2. Otherwise 0. */
    public int attempt() {
        return kind == Kind.RETRY ? attempts : 0;
    }

    /** Of {@code COMPLETED}: how many times the target ran. Otherwise 0. */
    public int attempts() {
        return kind == Kind.COMPLETED ? attempts : 0;
    }

    /** Of {@code COMPLETED}. */
    public Optional<Status> status() {
        return kind == Kind.COMPLETED ? Optional.of(status) : Optional.empty();
    }

    /** Of {@code COMPLETED}. */
    public Optional<Form> form() {
        return status().map(ended -> (flags & Step.RETURNING) != 0 ? Form.RETURN : Form.THROW);
    }

    @Override
    public String toString() {
        return kind + ": " + (message != null ? message : breaker + (error == null ? "" : ", " + error));
    }
}
