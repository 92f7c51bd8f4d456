package libbreaker;

import java.nio.charset.StandardCharsets;
import java.util.Objects;
import java.util.function.LongConsumer;

/** Does the core's jobs on a {@link Storage}. */
final class StorageLink implements LongConsumer {
    private static final int FAIL = 0;
    private static final int CLEAR = 1;

    private final Storage storage;
    final long context;

    StorageLink(Storage storage) {
        this.storage = storage;
        long added = Upcalls.addWeakly(this);
        context = added;
        Native.CLEANER.register(this, () -> Upcalls.remove(added));
    }

    @Override
    public void accept(long job) {
        Struct fields = Struct.at(job, 2);
        int action = fields.int32();
        long at = fields.int64();
        long[] failures = {};
        long last = -1;
        byte[] error = null;
        try {
            if (action == FAIL) {
                storage.fail(at);
            } else if (action == CLEAR) {
                storage.clear();
            } else {
                failures = Objects.requireNonNull(storage.allSince(at), "allSince returned null");
                last = storage.lastFailureTime().orElse(-1);
            }
        } catch (Exception thrown) {
            error = (thrown + "\0").getBytes(StandardCharsets.UTF_8);
            if (thrown instanceof InterruptedException) {
                Thread.currentThread().interrupt();
            }
        }
        Native.check(Native.abi().breaker_storage_reply(job, error, failures, failures.length, last));
    }
}
