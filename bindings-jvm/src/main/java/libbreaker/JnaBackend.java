package libbreaker;

import com.sun.jna.Callback;
import com.sun.jna.CallbackReference;
import com.sun.jna.Library;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import com.sun.jna.StringArray;
import java.nio.file.Path;
import java.util.Map;

/** JNA's direct mapping, for any Java. */
final class JnaBackend implements Backend, Abi {
    /** Not JNA's default of RTLD_GLOBAL, under which copies in other class loaders would share their symbols. */
    private static final int RTLD_LAZY = 1;

    private final Receiver receiver = Upcalls::receive;
    private final BareReceiver bareReceiver = context -> Upcalls.receive(context, 0);

    public interface Receiver extends Callback {
        void invoke(long context, long argument);
    }

    public interface BareReceiver extends Callback {
        void invoke(long context);
    }

    static Backend open(Path library) {
        Map<String, ?> options = Platform.isWindows() ? Map.of() : Map.of(Library.OPTION_OPEN_FLAGS, RTLD_LAZY);
        com.sun.jna.Native.register(JnaBackend.class, NativeLibrary.getInstance(library.toString(), options));
        return new JnaBackend();
    }

    @Override
    public Abi abi() {
        return this;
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

    @Override
    public long bareCallback() {
        return Pointer.nativeValue(CallbackReference.getFunctionPointer(bareReceiver));
    }

    /** Direct mapping takes no array of texts. */
    @Override
    public int breaker_log_guard_create(long options, String[] errorTypes, long count, long[] out) {
        return breaker_log_guard_create(options, errorTypes == null ? null : new StringArray(errorTypes, "UTF-8"),
                count, out);
    }

    private native int breaker_log_guard_create(long options, Pointer errorTypes, long count, long[] out);

    public native int breaker_lane_enter(long breaker, long[] permit);
    public native int breaker_lane_leave(long breaker, long[] permit);
    public native long breaker_error_message();
    public native void breaker_text_free(long text);
    public native int breaker_options_create(long[] out);
    public native int breaker_options_set(long options, byte[] key, byte[] value);
    public native int breaker_options_set_number(long options, byte[] key, double value);
    public native int breaker_options_set_clock(long options, long clock);
    public native int breaker_options_set_state(long options);
    public native int breaker_options_set_storage(long options, long storage, long release, long context);
    public native void breaker_options_free(long options);
    public native int breaker_clock_create(long now, long release, long context, long[] out);
    public native int breaker_clock_advance(long clock, double ms);
    public native int breaker_clock_read(long clock, long[] nowMs);
    public native void breaker_clock_free(long clock);
    public native int breaker_create(byte[] name, long options, long[] out);
    public native int breaker_configure(long breaker, long options);
    public native int breaker_reset(long breaker);
    public native int breaker_trip(long breaker, double durationMs);
    public native int breaker_state_observe(long breaker, byte opened, byte refusing);
    public native int breaker_state_read(long breaker, long[] state);
    public native int breaker_snapshot_read(long breaker, long[] snapshot);
    public native int breaker_summary_read(long breaker, long[] out);
    public native int breaker_options_visit(long breaker, long visitor, long context);
    public native void breaker_free(long breaker);
    public native int breaker_permit_start(long breaker, long[] permit, long[] result);
    public native int breaker_permit_success(long breaker, long[] permit);
    public native int breaker_permit_failure(long breaker, long[] permit, double retryAfterMs);
    public native int breaker_permit_ignore(long breaker, long[] permit);
    public native int breaker_fallback_record(long breaker);
    public native int breaker_lane_report(long breaker, long[] permit, int flags, int outcome, double retryAfterMs,
            long[] out, long[] step);
    public native int breaker_call_begin(long breaker, byte[] command, double timeoutMs, int flags, long[] out,
            long[] step);
    public native int breaker_call_watch(long call, long wake, long release, long context);
    public native int breaker_call_resume(long call, long[] step);
    public native int breaker_call_report(long call, int outcome, double retryAfterMs, long[] step);
    public native void breaker_call_free(long call);
    public native int breaker_overrun_end(long breaker);
    public native int breaker_events_subscribe(long breaker, int kinds, long listener, long release, long context,
            long[] out);
    public native void breaker_subscription_free(long subscription);
    public native int breaker_storage_reply(long job, byte[] error, long[] failuresMs, long count, long lastMs);
    public native void breaker_background_mute();
    public native int breaker_registry_create(byte[] config, int format, long clock, long[] out);
    public native int breaker_registry_load(byte[] path, long clock, long[] out);
    public native int breaker_registry_get(long registry, byte[] name, long options, long[] out);
    public native int breaker_registry_configure(long registry, byte[] config, int format);
    public native int breaker_registry_reload(long registry);
    public native int breaker_registry_clear(long registry);
    public native int breaker_registry_subscribe(long registry, int kinds, long listener, long release, long context,
            long[] out);
    public native int breaker_registry_visit_breakers(long registry, long visitor, long context);
    public native int breaker_registry_visit_bulkheads(long registry, long visitor, long context);
    public native int breaker_registry_prometheus(long registry, long[] out);
    public native int breaker_registry_ready(long registry);
    public native int breaker_registry_close(long registry);
    public native void breaker_registry_free(long registry);
    public native int breaker_log_guard_check(long guard, byte[] type, long[] shouldLog, long[] suppressed);
    public native int breaker_log_guard_visit(long guard, long visitor, long context);
    public native void breaker_log_guard_free(long guard);
}
