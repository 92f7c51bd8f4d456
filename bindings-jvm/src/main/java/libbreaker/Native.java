package libbreaker;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.function.ToIntFunction;

/**
 * The loaded library, and values as they cross to it.
 *
 * <p>Native objects are freed by {@link #CLEANER} alone, and each use of one ends in a reachability fence on its owner.
 * So no call can meet a freed handle.
 */
final class Native {
    static final Cleaner CLEANER = Cleaner.create();
    /** The one function that the library calls back. */
    static final long CALLBACK;

    private static final Reason[] REASONS = Reason.values();
    private static final Backend BACKEND;
    /** Kept, since a class whose initialiser throws says why only once. */
    private static final UnsatisfiedLinkError FAILURE;

    static {
        Backend backend = null;
        UnsatisfiedLinkError failure = null;
        try {
            backend = Loader.load();
        } catch (UnsatisfiedLinkError error) {
            failure = error;
        }
        BACKEND = backend;
        FAILURE = failure;
        CALLBACK = backend == null ? 0 : backend.callback();
    }

    private Native() {}

    static Backend backend() {
        if (BACKEND == null) {
            throw FAILURE;
        }
        return BACKEND;
    }

    static Abi abi() {
        return backend().abi();
    }

    static int check(int status) {
        if (status < Header.OK) {
            String message = BACKEND.text(abi().breaker_error_message());
            throw status == Header.ERROR_CONFIG ? new ConfigException(message) : new BreakerException(message);
        }
        return status;
    }

    /** Also keeps the owner of the handle alive until the function that gave this status has returned. */
    static int check(int status, Object owner) {
        Reference.reachabilityFence(owner);
        return check(status);
    }

    /** Runs a function that makes something, and gives its out parameter. */
    static long made(ToIntFunction<long[]> function) {
        long[] out = new long[1];
        check(function.applyAsInt(out));
        return out[0];
    }

    static String madeText(Object owner, ToIntFunction<long[]> function) {
        long address = made(function);
        Reference.reachabilityFence(owner);
        try {
            return BACKEND.text(address);
        } finally {
            abi().breaker_text_free(address);
        }
    }

    static byte[] utf8(String text) {
        return (whole(text) + '\0').getBytes(StandardCharsets.UTF_8);
    }

    /** Text from the network, which may be null. With a NUL in it, it crosses as empty, which no rule accepts. */
    static byte[] received(String text) {
        return text == null ? null : ((text.indexOf(0) < 0 ? text : "") + '\0').getBytes(StandardCharsets.UTF_8);
    }

    static byte flag(boolean set) {
        return (byte) (set ? 1 : 0);
    }

    /** Refuses what would cross as another text, and so give two names one breaker. */
    static String whole(String text) {
        if (text.codePoints().anyMatch(letter -> letter == 0 || Character.getType(letter) == Character.SURROGATE)) {
            throw new ConfigException("the text \"" + text.replace("\0", "\\0")
                    + "\" holds a NUL or half a surrogate pair");
        }
        return text;
    }

    /** Null is no time at all, and a time that has passed is zero. */
    static double millis(Duration time) {
        return time == null ? Header.NONE : time.isNegative() ? 0 : time.getSeconds() * 1e3 + time.getNano() / 1e6;
    }

    static Reason reason(int number) {
        return REASONS[number - Header.REASON_OPEN];
    }

    static OptionalLong count(double count) {
        return count < 0 ? OptionalLong.empty() : OptionalLong.of((long) count);
    }

    static OptionalDouble share(double share) {
        return share < 0 ? OptionalDouble.empty() : OptionalDouble.of(share);
    }

    static Duration duration(double millis) {
        long whole = (long) millis;
        return millis < 0 ? null : Duration.ofMillis(whole).plusNanos(Math.round((millis - whole) * 1e6));
    }
}
