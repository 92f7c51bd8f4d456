package libbreaker;

import com.sun.jna.Callback;
import com.sun.jna.CallbackReference;
import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Map;

/** JNA's direct mapping, for any Java. */
final class JnaBackend extends JnaFunctions implements Backend {
    /** Not JNA's default of RTLD_GLOBAL, under which copies in other class loaders would share their symbols. */
    private static final int RTLD_LAZY = 1;

    private final Receiver receiver = Upcalls::receive;

    public interface Receiver extends Callback {
        void invoke(long context, long argument);
    }

    static Backend open(Path library) {
        Map<String, ?> options = Platform.isWindows() ? Map.of() : Map.of(Library.OPTION_OPEN_FLAGS, RTLD_LAZY);
        com.sun.jna.Native.register(JnaFunctions.class, NativeLibrary.getInstance(library.toString(), options));
        return new JnaBackend();
    }

    @Override
    public Abi abi() {
        return this;
    }

    @Override
    public long address(ByteBuffer direct) {
        return Pointer.nativeValue(com.sun.jna.Native.getDirectBufferPointer(direct));
    }

    @Override
    public Words view(long address, int size) {
        return new BufferWords(new Pointer(address).getByteBuffer(0, size));
    }

    @Override
    public long[] words(long address, int count) {
        return new Pointer(address).getLongArray(0, count);
    }

    @Override
    public String text(long address) {
        return new Pointer(address).getString(0, "UTF-8");
    }

    @Override
    public long callback() {
        return Pointer.nativeValue(CallbackReference.getFunctionPointer(receiver));
    }
}
