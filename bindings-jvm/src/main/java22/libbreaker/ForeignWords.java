package libbreaker;

import static libbreaker.ForeignBackend.MEMORY;

import java.lang.foreign.ValueLayout;
import java.lang.invoke.VarHandle;

/** Words at an address. The segment is a constant, so the compiler drops the checks that a buffer needs at each use. */
record ForeignWords(long address) implements Words {
    private static final VarHandle WORD = ValueLayout.JAVA_LONG.varHandle();

    @Override
    public long get(int offset) {
        return (long) WORD.getAcquire(MEMORY, address + offset);
    }

    @Override
    public long add(int offset, long amount) {
        return (long) WORD.getAndAdd(MEMORY, address + offset, amount);
    }

    @Override
    public boolean swap(int offset, long expected, long replacement) {
        return WORD.compareAndSet(MEMORY, address + offset, expected, replacement);
    }
}
