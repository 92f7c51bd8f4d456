package libbreaker;

import java.lang.ref.Cleaner;
import java.time.Duration;
import java.util.Collection;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** One subscription. Its breaker or registry holds it, and the native side reaches it only weakly. */
final class Listener implements Subscription, LongConsumer {
    private final Collection<Listener> holder;
    private final Consumer<? super Event> listener;
    private final Cleaner.Cleanable subscription;
    private volatile boolean closed;

    /** A native function that subscribes, with the handle filled in. */
    interface Subscriber {
        int subscribe(int kinds, long context, long[] out);
    }

    Listener(Collection<Listener> holder, Event.Kind kind, Consumer<? super Event> listener, Subscriber subscriber) {
        this.holder = holder;
        this.listener = Objects.requireNonNull(listener, "listener");
        int kinds = 1 << kind.ordinal();
        long context = Upcalls.addWeakly(this);
        long handle = Native.made(out -> subscriber.subscribe(kinds, context, out));
        subscription = Native.CLEANER.register(this, () -> {
            Upcalls.remove(context);
            Native.abi().breaker_subscription_free(handle);
        });
        holder.add(this);
    }

    @Override
    public void accept(long address) {
        Event event = new Event(Struct.at(address, Event.WORDS));
        Visit.afterwards(error -> {
            try {
                if (!closed) {
                    listener.accept(event.with(error));
                }
            } catch (Throwable thrown) {
                warn("a listener of " + event.breaker(), thrown);
            }
        });
    }

    @Override
    public void close() {
        closed = true;
        holder.remove(this);
        subscription.clean();
    }

    static void monitor(Breaker breaker, Monitor monitor) {
        breaker.on(Event.Kind.SUCCESS, event -> monitor.logSuccess(millis(event)));
        breaker.on(Event.Kind.FAILURE, event -> monitor.logFailure(millis(event)));
        breaker.on(Event.Kind.CLOSED, event -> monitor.logClosed());
        breaker.on(Event.Kind.FALLBACK, event -> monitor.logError(event.error().orElse(null)));
        breaker.on(Event.Kind.OPENED, event -> {
            if (event.previous().equals(Optional.of(State.CLOSED))) {
                monitor.logOpened();
            }
        });
    }

    private static double millis(Event event) {
        return Native.millis(event.duration().orElse(Duration.ZERO));
    }

    static void warn(String culprit, Throwable error) {
        System.getLogger("libbreaker").log(System.Logger.Level.WARNING, culprit + " threw", error);
    }
}
