package libbreaker;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The Foreign Function API, for Java 22 and later. */
@SuppressWarnings("restricted")
final class ForeignBackend implements Backend {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);
    private static final Map<Class<?>, MemoryLayout> SCALARS =
            Map.of(byte.class, JAVA_BYTE, int.class, JAVA_INT, long.class, JAVA_LONG, double.class, JAVA_DOUBLE);

    /** A critical call skips the change of thread state, and writes to the permit where it lies in the heap. */
    private static final MethodHandle LANE =
            LINKER.downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, ADDRESS), Linker.Option.critical(true));
    private static final MethodHandle LANE_REPORT = LINKER.downcallHandle(
            FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT, JAVA_INT, JAVA_DOUBLE, JAVA_LONG,
                    JAVA_LONG));
    private static final MethodHandle CALL_BEGIN = LINKER.downcallHandle(
            FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_DOUBLE, JAVA_INT, JAVA_LONG, JAVA_LONG));
    private static final MethodHandle CALL_REPORT =
            LINKER.downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT, JAVA_DOUBLE, JAVA_LONG));
    private static final MethodHandle CALL_FREE = LINKER.downcallHandle(FunctionDescriptor.ofVoid(JAVA_LONG));
    private static final MethodHandle ERROR_MESSAGE = LINKER.downcallHandle(FunctionDescriptor.of(JAVA_LONG));

    /**
     * Room for a permit, a handle and a step. A storage may start another call in the midst of one, which does no harm:
     * the library reads the permit before it calls back, and writes the rest after.
     */
    private static final int OUT = Permit.WORDS * Long.BYTES;
    private static final int STEP = OUT + Long.BYTES;
    private static final ThreadLocal<MemorySegment> SCRATCH =
            ThreadLocal.withInitial(() -> Arena.ofAuto().allocate(STEP + Step.WORDS * Long.BYTES, Long.BYTES));

    private final Map<Method, MethodHandle> linked = new ConcurrentHashMap<>();
    private final SymbolLookup library;
    private final MemorySegment laneEnter;
    private final MemorySegment laneLeave;
    private final MemorySegment laneReport;
    private final MemorySegment callBegin;
    private final MemorySegment callReport;
    private final MemorySegment callFree;
    private final MemorySegment errorMessage;
    private final Abi abi;

    ForeignBackend(Path path) {
        library = SymbolLookup.libraryLookup(path, Arena.global());
        laneEnter = symbol("breaker_lane_enter");
        laneLeave = symbol("breaker_lane_leave");
        laneReport = symbol("breaker_lane_report");
        callBegin = symbol("breaker_call_begin");
        callReport = symbol("breaker_call_report");
        callFree = symbol("breaker_call_free");
        errorMessage = symbol("breaker_error_message");
        abi = (Abi) Proxy.newProxyInstance(Abi.class.getClassLoader(), new Class<?>[] {Abi.class},
                (_, method, arguments) -> call(method, arguments == null ? new Object[0] : arguments));
    }

    private MemorySegment symbol(String name) {
        return library.find(name).orElseThrow(() -> new UnsatisfiedLinkError("the native library lacks " + name));
    }

    @Override
    public Abi abi() {
        return abi;
    }

    @Override
    public int breaker_lane_enter(long breaker, long[] permit) {
        return lane(laneEnter, breaker, permit);
    }

    @Override
    public int breaker_lane_leave(long breaker, long[] permit) {
        return lane(laneLeave, breaker, permit);
    }

    private static int lane(MemorySegment function, long breaker, long[] permit) {
        try {
            return (int) LANE.invokeExact(function, breaker, MemorySegment.ofArray(permit));
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    @Override
    public int breaker_lane_report(long breaker, long[] permit, int flags, int outcome, double retryAfterMs, long[] out,
            long[] step) {
        long at = SCRATCH.get().address();
        MemorySegment.copy(permit, 0, MEMORY, JAVA_LONG, at, Permit.WORDS);
        try {
            return collect((int) LANE_REPORT.invokeExact(laneReport, breaker, at, flags, outcome, retryAfterMs,
                    at + OUT, at + STEP), at, out, step);
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    @Override
    public int breaker_call_begin(long breaker, byte[] command, double timeoutMs, int flags, long[] out, long[] step) {
        long at = SCRATCH.get().address();
        try (Arena arena = command == null ? null : Arena.ofConfined()) {
            long text = command == null ? 0 : arena.allocateFrom(JAVA_BYTE, command).address();
            return collect((int) CALL_BEGIN.invokeExact(callBegin, breaker, text, timeoutMs, flags, at + OUT,
                    at + STEP), at, out, step);
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    @Override
    public int breaker_call_report(long call, int outcome, double retryAfterMs, long[] step) {
        long at = SCRATCH.get().address();
        try {
            return collect((int) CALL_REPORT.invokeExact(callReport, call, outcome, retryAfterMs, at + STEP), at, null,
                    step);
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    private static int collect(int status, long at, long[] out, long[] step) {
        if (out != null) {
            out[0] = MEMORY.get(JAVA_LONG, at + OUT);
        }
        MemorySegment.copy(MEMORY, JAVA_LONG, at + STEP, step, 0, Step.WORDS);
        return status;
    }

    @Override
    public void breaker_call_free(long call) {
        try {
            CALL_FREE.invokeExact(callFree, call);
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    @Override
    public long breaker_error_message() {
        try {
            return (long) ERROR_MESSAGE.invokeExact(errorMessage);
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    /** Any other function, linked from its signature. */
    private Object call(Method method, Object[] arguments) throws Throwable {
        MethodHandle function = linked.computeIfAbsent(method, this::link);
        try (Arena arena = Arena.ofConfined()) {
            Object[] lowered = new Object[arguments.length];
            for (int i = 0; i < arguments.length; i++) {
                lowered[i] = lower(arguments[i], arena);
            }
            Object result = function.invokeExact(lowered);
            for (int i = 0; i < arguments.length; i++) {
                if (arguments[i] instanceof long[] words) {
                    MemorySegment.copy((MemorySegment) lowered[i], JAVA_LONG, 0, words, 0, words.length);
                }
            }
            return result;
        }
    }

    private static Object lower(Object argument, Arena arena) {
        return switch (argument) {
            case null -> MemorySegment.NULL;
            case long[] words -> arena.allocateFrom(JAVA_LONG, words);
            case byte[] text -> arena.allocateFrom(JAVA_BYTE, text);
            case String[] texts -> arena.allocateFrom(JAVA_LONG,
                    Stream.of(texts).mapToLong(text -> arena.allocateFrom(text).address()).toArray());
            default -> argument;
        };
    }

    private MethodHandle link(Method method) {
        MemoryLayout[] parameters = Stream.of(method.getParameterTypes())
                .map(type -> SCALARS.getOrDefault(type, ADDRESS)).toArray(MemoryLayout[]::new);
        FunctionDescriptor descriptor = method.getReturnType() == void.class
                ? FunctionDescriptor.ofVoid(parameters)
                : FunctionDescriptor.of(SCALARS.get(method.getReturnType()), parameters);
        return LINKER.downcallHandle(symbol(method.getName()), descriptor)
                .asType(MethodType.genericMethodType(parameters.length)).asSpreader(Object[].class, parameters.length);
    }

    @Override
    public long[] words(long address, int count) {
        long[] words = new long[count];
        MemorySegment.copy(MEMORY, JAVA_LONG, address, words, 0, count);
        return words;
    }

    @Override
    public String text(long address) {
        return MEMORY.getString(address);
    }

    @Override
    public long callback() {
        return LINKER.upcallStub(receiver(), FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG), Arena.global()).address();
    }

    @Override
    public long bareCallback() {
        MethodHandle bare = MethodHandles.insertArguments(receiver(), 1, 0L);
        return LINKER.upcallStub(bare, FunctionDescriptor.ofVoid(JAVA_LONG), Arena.global()).address();
    }

    private static MethodHandle receiver() {
        try {
            return MethodHandles.lookup()
                    .findStatic(Upcalls.class, "receive", MethodType.methodType(void.class, long.class, long.class));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }
}
