package libbreaker;

/**
 * Checks for room on the thread's stack, so that an overflow comes before a piece of work and not in the middle of it.
 *
 * <p>It has no static initialiser, which an overflow could break for good.
 */
final class Stack {
    /** A level takes about 150 bytes once it is compiled, and more before. */
    private static final int LEVELS_PER_KILOBYTE = 7;

    private Stack() {}

    /** Room for a few of our own or the JDK's frames. It costs about as much as a visit to the core. */
    static void requireSome() {
        descend(new long[17], 4 * LEVELS_PER_KILOBYTE);
    }

    /** Room to load classes, to be called back from native code, or to run a logger. It costs microseconds. */
    static void requirePlenty() {
        descend(new long[17], 40 * LEVELS_PER_KILOBYTE);
    }

    static boolean hasPlenty() {
        try {
            requirePlenty();
            return true;
        } catch (StackOverflowError overflow) {
            return false;
        }
    }

    /**
     * The values are read before the call and used after it, so that a compiler has to keep them in the frame. The
     * next level reads other cells, or it could share them when it is inlined.
     */
    private static long descend(long[] cells, int levels) {
        if (levels == 0) {
            return 0;
        }
        int at = levels & 1;
        long a = cells[at], b = cells[at + 1], c = cells[at + 2], d = cells[at + 3];
        long e = cells[at + 4], f = cells[at + 5], g = cells[at + 6], h = cells[at + 7];
        long i = cells[at + 8], j = cells[at + 9], k = cells[at + 10], l = cells[at + 11];
        long m = cells[at + 12], n = cells[at + 13], o = cells[at + 14], p = cells[at + 15];
        long below = descend(cells, levels - 1);
        below = (((below + a ^ b) + c ^ d) + e ^ f) + g ^ h;
        return (((below + i ^ j) + k ^ l) + m ^ n) + o ^ p;
    }
}
