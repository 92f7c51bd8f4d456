package libbreaker;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;

/** Native memory for a task's next input, and for the list of instructions that answers it. */
final class Buffer {
    private static final Spares<Buffer> SPARES = new Spares<>();
    private static final int CAPACITY = 16;
    private static final int TEXT_CAPACITY = 4096;

    // Where each part starts. The input is first.
    private static final int OUTPUT = Layout.SIZE_OF_INPUT;
    private static final int PERMIT = OUTPUT + Layout.SIZE_OF_OUTPUT;
    private static final int INSTRUCTIONS = PERMIT + Layout.SIZE_OF_PERMIT;
    private static final int TEXT = INSTRUCTIONS + CAPACITY * Layout.SIZE_OF_INSTRUCTION;

    private final ByteBuffer memory = allocate(TEXT + TEXT_CAPACITY);
    private final long address = Native.backend().address(memory);
    /** The text or the list that an input points to. It grows as needed. */
    private ByteBuffer attachment;
    private long attachmentAddress;
    /** Comes with the buffer, which spares most tasks a second loan. Null after a task has gone off with it. */
    private TaskHandle handle;
    /** The index of the instruction to do next. */
    int next;

    private Buffer() {
        memory.putLong(Layout.INPUT_SIZE, Layout.SIZE_OF_INPUT)
                .putLong(OUTPUT + Layout.OUTPUT_SIZE, Layout.SIZE_OF_OUTPUT)
                .putLong(OUTPUT + Layout.OUTPUT_INSTRUCTION_SIZE, Layout.SIZE_OF_INSTRUCTION)
                .putLong(OUTPUT + Layout.OUTPUT_INSTRUCTIONS, address + INSTRUCTIONS)
                .putLong(OUTPUT + Layout.OUTPUT_CAPACITY, CAPACITY)
                .putLong(OUTPUT + Layout.OUTPUT_TEXT, address + TEXT)
                .putLong(OUTPUT + Layout.OUTPUT_TEXT_CAPACITY, TEXT_CAPACITY);
    }

    static Buffer take() {
        Buffer spare = SPARES.take();
        return spare != null ? spare : new Buffer();
    }

    TaskHandle handle() {
        if (handle == null) {
            handle = TaskHandle.take();
        }
        return handle;
    }

    /** With the handle that the task used, if any, which it keeps while it is under way. */
    void giveBack(TaskHandle used, boolean underWay) {
        if (underWay && used == handle) {
            handle = null;
        } else if (!underWay && handle == null) {
            handle = used;
        } else if (!underWay && used != null && used != handle) {
            used.giveBack();
        }
        SPARES.keep(this);
    }

    static ByteBuffer allocate(int size) {
        return ByteBuffer.allocateDirect(size).order(ByteOrder.nativeOrder());
    }

    long inputAddress() {
        return address;
    }

    long outputAddress() {
        return address + OUTPUT;
    }

    // Writing the input.

    void setKind(int kind, Breaker breaker) {
        // A permit that was passed on long ago may still lie here, and abandoning must not take that one back.
        memory.putInt(Layout.INPUT_KIND, kind).putLong(Layout.INPUT_BREAKER, breaker.handle)
                .putLong(Layout.INPUT_PERMIT, kind == Header.INPUT_ABANDON ? 0 : address + PERMIT);
    }

    Buffer set(int field, int value) {
        memory.putInt(field, value);
        return this;
    }

    Buffer setNumber(int field, double value) {
        memory.putDouble(field, value);
        return this;
    }

    Buffer setTime(Duration time) {
        return setNumber(Layout.INPUT_TIME_MS, Native.millis(time));
    }

    /** The text has its NUL, or is null. */
    Buffer setText(byte[] text) {
        if (text != null) {
            attach(text.length).put(text);
        }
        memory.putLong(Layout.INPUT_TEXT, text == null ? 0 : attachmentAddress);
        return this;
    }

    void setFailures(long[] times, long last) {
        attach(times.length * Long.BYTES).asLongBuffer().put(times);
        memory.putLong(Layout.INPUT_FAILURES_MS, attachmentAddress).putLong(Layout.INPUT_FAILURE_COUNT, times.length)
                .putLong(Layout.INPUT_LAST_MS, last);
    }

    private ByteBuffer attach(int size) {
        if (attachment == null || attachment.capacity() < size) {
            ByteBuffer larger = allocate(2 * size + Long.BYTES);
            attachmentAddress = Native.backend().address(larger);
            attachment = larger;
        }
        return attachment.clear();
    }

    void setPermit(long[] permit) {
        for (int word = 0; word < permit.length; word++) {
            memory.putLong(PERMIT + word * Long.BYTES, permit[word]);
        }
    }

    // Reading the output. All but the first two are about the next instruction.

    boolean hasNext() {
        return next < memory.getLong(OUTPUT + Layout.OUTPUT_COUNT);
    }

    long[] permit() {
        long[] permit = Struct.words(Layout.SIZE_OF_PERMIT);
        for (int word = 0; word < permit.length; word++) {
            permit[word] = memory.getLong(PERMIT + word * Long.BYTES);
        }
        return permit;
    }

    int get(int field) {
        return memory.getInt(at(field));
    }

    long id() {
        return memory.getLong(at(Layout.INSTRUCTION_ID));
    }

    double value(int position) {
        return memory.getDouble(at(Layout.INSTRUCTION_VALUES) + position * Double.BYTES);
    }

    double[] values(int count) {
        double[] values = new double[count];
        for (int position = 0; position < count; position++) {
            values[position] = value(position);
        }
        return values;
    }

    Duration duration(int position) {
        return Native.duration(value(position));
    }

    /** Null if it is absent. */
    String text(int field) {
        int length = get(field + Layout.TEXT_LENGTH);
        if (length == 0) {
            return null;
        }
        byte[] bytes = new byte[length];
        memory.position(TEXT + get(field + Layout.TEXT_OFFSET)).get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    boolean sameText(int field, int other) {
        return memory.getLong(at(field)) == memory.getLong(at(other));
    }

    private int at(int field) {
        return INSTRUCTIONS + next * Layout.SIZE_OF_INSTRUCTION + field;
    }
}
