package libbreaker;

import java.util.EnumMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** The listeners of a breaker or a registry. Adding or removing one takes the same time however many there are. */
final class Listeners {
    private final Map<Event.Kind, Set<Entry>> byKind = new EnumMap<>(Event.Kind.class);
    /** For each kind, a copy to go through with no lock. A change drops it, and the next event makes it again. */
    private final AtomicReferenceArray<Entry[]> copies = new AtomicReferenceArray<>(Event.Kind.values().length);
    private final LongConsumer hear;
    private long kinds;

    /** {@code hear} tells the core a bit for each kind that has a listener. */
    Listeners(LongConsumer hear) {
        this.hear = hear;
    }

    Subscription add(Event.Kind kind, Consumer<? super Event> listener) {
        Stack.requirePlenty();
        Entry entry = new Entry(Objects.requireNonNull(kind, "kind"), Objects.requireNonNull(listener, "listener"));
        change(kind, entries -> entries.add(entry));
        return entry;
    }

    void clear() {
        for (Event.Kind kind : Event.Kind.values()) {
            for (Entry entry : copy(kind)) {
                entry.close();
            }
        }
    }

    void deliver(Event event) {
        Entry[] entries = copies.get(event.kind().ordinal());
        for (Entry entry : entries != null ? entries : copy(event.kind())) {
            try {
                if (!entry.closed) {
                    entry.listener.accept(event);
                }
            } catch (Throwable thrown) {
                Warnings.threw("a listener", event.breaker(), thrown);
            }
        }
    }

    private synchronized Entry[] copy(Event.Kind kind) {
        Entry[] entries = byKind.getOrDefault(kind, Set.of()).toArray(new Entry[0]);
        copies.set(kind.ordinal(), entries);
        return entries;
    }

    private synchronized void change(Event.Kind kind, Consumer<Set<Entry>> change) {
        Set<Entry> entries = byKind.computeIfAbsent(kind, unheard -> new LinkedHashSet<>());
        copies.set(kind.ordinal(), null);
        change.accept(entries);
        long bit = 1L << kind.ordinal();
        long heard = entries.isEmpty() ? kinds & ~bit : kinds | bit;
        if (heard != kinds) {
            hear.accept(heard);
            kinds = heard;
        }
    }

    private final class Entry implements Subscription {
        private final Event.Kind kind;
        private final Consumer<? super Event> listener;
        private volatile boolean closed;

        Entry(Event.Kind kind, Consumer<? super Event> listener) {
            this.kind = kind;
            this.listener = listener;
        }

        @Override
        public void close() {
            closed = true;
            change(kind, entries -> entries.remove(this));
        }
    }
}
