package libbreaker;

/** Native 64-bit words that threads share, by their offsets in bytes. This does not keep them from being freed. */
interface Words {
    long get(int offset);

    /** Gives the word as it was before. */
    long add(int offset, long amount);

    boolean swap(int offset, long expected, long replacement);
}
