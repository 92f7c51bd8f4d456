package libbreaker;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Words in a direct buffer, which works on every version of Java. */
final class BufferWords implements Words {
    private static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());

    private final ByteBuffer buffer;

    BufferWords(ByteBuffer buffer) {
        this.buffer = buffer;
    }

    @Override
    public long get(int offset) {
        return (long) WORD.getAcquire(buffer, offset);
    }

    @Override
    public long add(int offset, long amount) {
        return (long) WORD.getAndAdd(buffer, offset, amount);
    }

    @Override
    public boolean swap(int offset, long expected, long replacement) {
        return WORD.compareAndSet(buffer, offset, expected, replacement);
    }
}
