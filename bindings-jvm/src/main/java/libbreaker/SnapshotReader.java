package libbreaker;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Asks the native library for a breaker's snapshot and options. */
final class SnapshotReader {
    private SnapshotReader() {}

    static Snapshot read(Breaker breaker) {
        Struct fields = Struct.sized(Layout.SIZE_OF_SNAPSHOT);
        Native.check(Upcalls.allow().breaker_snapshot_read(breaker.handle, fields.words), breaker);
        Map<String, Object> options = new LinkedHashMap<>();
        Snapshot snapshot = new Snapshot(breaker.name(), Collections.unmodifiableMap(options), fields);
        Upcalls.visit(breaker, context -> Native.abi().breaker_options_visit(breaker.handle, Native.CALLBACK, context),
                Layout.SIZE_OF_OPTION, option -> options.put(nameOf(option), valueOf(option)));
        options.put("mode", snapshot.mode());
        return snapshot;
    }

    private static String nameOf(Struct option) {
        String[] words = option.text(Layout.OPTION_KEY).split("_");
        for (int i = 1; i < words.length; i++) {
            words[i] = Character.toUpperCase(words[i].charAt(0)) + words[i].substring(1);
        }
        return String.join("", words);
    }

    private static Object valueOf(Struct option) {
        switch (option.int32(Layout.OPTION_TYPE)) {
            case Header.TYPE_OFF:
                return null;
            case Header.TYPE_BOOLEAN:
                return option.number(Layout.OPTION_NUMBER) != 0;
            case Header.TYPE_COUNT:
                return Long.parseUnsignedLong(option.text(Layout.OPTION_TEXT));
            case Header.TYPE_SHARE:
                return option.number(Layout.OPTION_NUMBER);
            case Header.TYPE_DURATION:
                return option.duration(Layout.OPTION_NUMBER);
            default:
                return option.text(Layout.OPTION_TEXT);
        }
    }
}
