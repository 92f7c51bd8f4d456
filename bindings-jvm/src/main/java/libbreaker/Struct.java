package libbreaker;

import java.time.Duration;

/** A copy of a C struct, whose fields are at the offsets in {@link Layout}. The platform is little-endian. */
final class Struct {
    final long[] words;

    private Struct(long[] words) {
        this.words = words;
    }

    /** An empty one, with its leading {@code size} set. */
    static Struct sized(int size) {
        Struct struct = new Struct(words(size));
        struct.put64(0, size);
        return struct;
    }

    /** One that a callback was handed. */
    static Struct at(long address, int size) {
        return new Struct(Native.backend().words(address, size / Long.BYTES));
    }

    static long[] words(int size) {
        return new long[size / Long.BYTES];
    }

    /** The field must still be 0. */
    void put32(int offset, int value) {
        words[offset / Long.BYTES] |= Integer.toUnsignedLong(value) << offset % Long.BYTES * Byte.SIZE;
    }

    void put64(int offset, long value) {
        words[offset / Long.BYTES] = value;
    }

    boolean bool(int offset) {
        return (byte) int32(offset) != 0;
    }

    int int32(int offset) {
        return (int) (int64(offset) >>> offset % Long.BYTES * Byte.SIZE);
    }

    long int64(int offset) {
        return words[offset / Long.BYTES];
    }

    double number(int offset) {
        return Double.longBitsToDouble(int64(offset));
    }

    Duration duration(int offset) {
        return Native.duration(number(offset));
    }

    /** Null if it is absent. */
    <E> E word(int offset, E[] members) {
        return int32(offset) < 0 ? null : members[int32(offset)];
    }

    String text(int offset) {
        return Native.backend().text(int64(offset));
    }
}
