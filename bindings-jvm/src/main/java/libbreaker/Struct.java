package libbreaker;

import java.time.Duration;

/** Reads the fields of a C struct in order, as a 64-bit little-endian platform lays them out. */
final class Struct {
    private final long[] words;
    /** In halves of a word. */
    private int position;

    Struct(long[] words) {
        this.words = words;
    }

    /** A struct that a callback was handed, after its leading {@code size}. */
    static Struct at(long address, int words) {
        return new Struct(Native.backend().words(address + Long.BYTES, words));
    }

    int int32() {
        return (int) (words[position / 2] >>> position++ % 2 * Integer.SIZE);
    }

    long int64() {
        position += position % 2 + 2;
        return words[position / 2 - 1];
    }

    double number() {
        return Double.longBitsToDouble(int64());
    }

    Duration duration() {
        return Native.duration(number());
    }

    String text() {
        long address = int64();
        return address == 0 ? null : Native.backend().text(address);
    }

    Reason reason() {
        int number = int32();
        return number == 0 ? null : Reason.values()[number - 1];
    }
}
