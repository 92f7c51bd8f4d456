package libbreaker;

import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Finds whom the native library means when it says that a task is woken, or that a breaker has events. */
final class Notices {
    /** The context of every {@code breaker_binding_t}. */
    static final long CONTEXT = Upcalls.add(Notices::receive);

    private static final Map<Long, Runnable> WAITING = new ConcurrentHashMap<>();
    /** By handle, and only those that someone may listen to. Weak, since a listener may hold its own breaker. */
    private static final Map<Long, WeakReference<Breaker>> BREAKERS = new ConcurrentHashMap<>();

    private Notices() {}

    static void watch(long task, Runnable wake) {
        WAITING.put(task, wake);
    }

    static void unwatch(long task) {
        WAITING.remove(task);
    }

    static void wake(long task) {
        Runnable wake = WAITING.get(task);
        if (wake != null) {
            wake.run();
        }
    }

    static void deliverFor(Breaker breaker) {
        BREAKERS.put(breaker.handle, new WeakReference<>(breaker));
    }

    /** Comes before the handle is freed, as another breaker may then get its address. */
    static void forget(long breaker) {
        BREAKERS.remove(breaker);
    }

    private static void receive(long address) {
        Struct notice = Struct.at(address, Layout.SIZE_OF_NOTICE);
        long woken = notice.int64(Layout.NOTICE_WOKEN);
        if (woken != 0) {
            wake(woken);
            return;
        }
        WeakReference<Breaker> known = BREAKERS.get(notice.int64(Layout.NOTICE_BREAKER));
        Breaker breaker = known == null ? null : known.get();
        if (breaker != null) {
            Control.run(breaker, Header.INPUT_DELIVER);
        }
    }
}
