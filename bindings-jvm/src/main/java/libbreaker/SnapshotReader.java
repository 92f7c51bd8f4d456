package libbreaker;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Asks the native library for a breaker's snapshot and options. */
final class SnapshotReader {
    private SnapshotReader() {}

    static Snapshot read(Breaker breaker) {
        long[] words = new long[Snapshot.WORDS];
        words[0] = Snapshot.WORDS * Long.BYTES;
        Native.check(Native.abi().breaker_snapshot_read(breaker.handle, words), breaker);
        Struct fields = new Struct(words);
        fields.int64();
        Map<String, Object> options = new LinkedHashMap<>();
        Snapshot snapshot = new Snapshot(breaker.name(), Collections.unmodifiableMap(options), fields);
        Upcalls.visit(breaker, context -> Native.abi().breaker_options_visit(breaker.handle, Upcalls.CALLBACK, context),
                address -> addOption(options, Struct.at(address, 4)));
        options.put("mode", snapshot.mode());
        return snapshot;
    }

    private static void addOption(Map<String, Object> options, Struct option) {
        String[] words = option.text().split("_");
        for (int i = 1; i < words.length; i++) {
            words[i] = Character.toUpperCase(words[i].charAt(0)) + words[i].substring(1);
        }
        String text = option.text();
        double number = option.number();
        // In the order of the BREAKER_TYPE_ constants.
        List<Supplier<Object>> readers = List.of(() -> null, () -> text, () -> number != 0,
                () -> Long.parseUnsignedLong(text), () -> number, () -> Native.duration(number));
        options.put(String.join("", words), readers.get(option.int32()).get());
    }
}
