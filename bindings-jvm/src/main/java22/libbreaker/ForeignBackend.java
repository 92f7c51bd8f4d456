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
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** The Foreign Function API, for Java 22 and later. */
@SuppressWarnings("restricted")
final class ForeignBackend implements Backend {
    static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private static final Linker LINKER = Linker.nativeLinker();
    private static final Map<Class<?>, MemoryLayout> SCALARS =
            Map.of(byte.class, JAVA_BYTE, int.class, JAVA_INT, long.class, JAVA_LONG, double.class, JAVA_DOUBLE);

    /** A critical call skips the change of thread state, so a coarse reading costs less than System.nanoTime. */
    private static final MethodHandle TIME =
            LINKER.downcallHandle(FunctionDescriptor.of(JAVA_LONG, JAVA_LONG), Linker.Option.critical(false));
    private static final MethodHandle DRIVE =
            LINKER.downcallHandle(FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG));

    private final Map<Method, MethodHandle> linked = new ConcurrentHashMap<>();
    private final SymbolLookup library;
    private final MemorySegment laneTime;
    private final MemorySegment taskDrive;
    private final Abi abi;

    ForeignBackend(Path path) {
        library = SymbolLookup.libraryLookup(path, Arena.global());
        laneTime = symbol("breaker_lane_time");
        taskDrive = symbol("breaker_task_drive");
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
    public boolean isBefore(long time) {
        try {
            return (long) TIME.invokeExact(laneTime, time) < time;
        } catch (Throwable error) {
            throw Call.<RuntimeException>rethrow(error);
        }
    }

    @Override
    public int breaker_task_drive(long task, long input, long output) {
        try {
            return (int) DRIVE.invokeExact(taskDrive, task, input, output);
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
            default -> argument;
        };
    }

    private MethodHandle link(Method method) {
        Stack.requirePlenty();
        MemoryLayout[] parameters = Stream.of(method.getParameterTypes())
                .map(type -> SCALARS.getOrDefault(type, ADDRESS)).toArray(MemoryLayout[]::new);
        FunctionDescriptor descriptor = method.getReturnType() == void.class
                ? FunctionDescriptor.ofVoid(parameters)
                : FunctionDescriptor.of(SCALARS.get(method.getReturnType()), parameters);
        return LINKER.downcallHandle(symbol(method.getName()), descriptor)
                .asType(MethodType.genericMethodType(parameters.length)).asSpreader(Object[].class, parameters.length);
    }

    @Override
    public long address(ByteBuffer direct) {
        return MemorySegment.ofBuffer(direct).address();
    }

    @Override
    public Words view(long address, int size) {
        return new ForeignWords(address);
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

    private static MethodHandle receiver() {
        try {
            return MethodHandles.lookup()
                    .findStatic(Upcalls.class, "receive", MethodType.methodType(void.class, long.class, long.class));
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }
}
