package libbreaker;

import java.io.IOException;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;

/** Relays the bytes of a response to the caller's handler, and sees whose fault it is if they do not all arrive. */
final class Delivery<T> implements Flow.Subscriber<Object>, Flow.Subscription {
    private final HttpResponse.BodySubscriber<T> subscriber;
    private final BodyWatch watch;
    private final CompletableFuture<HttpResponse<T>> result;
    private final CompletableFuture<Flow.Subscription> source = new CompletableFuture<>();
    /** Completes when the subscriber has been told of an error. */
    private final CompletableFuture<Throwable> broken = new CompletableFuture<>();

    private long demand;
    /** How many signals the subscriber is in, or is still owed. The last signal must not overlap another. */
    private int signals = 1;
    private boolean ended;
    /** The last signal, while it waits for the others. */
    private Runnable last;

    private Delivery(HttpResponse.BodySubscriber<T> subscriber, BodyWatch watch,
            CompletableFuture<HttpResponse<T>> result) {
        this.subscriber = subscriber;
        this.watch = watch;
        this.result = result;
    }

    /** Completes the result once the handler has made a body. Completing it with an error stops the transfer. */
    static <T> void start(Response<T> response, HttpResponse.BodyHandler<T> handler, BodyWatch watch,
            CompletableFuture<HttpResponse<T>> result) {
        if (!result.isDone()) {
            new Delivery<>(handler.apply(response), watch, result).relay(response);
        }
    }

    private void relay(Response<T> response) {
        Future<?> timer = watch.limit(timeout -> {
            if (!result.isDone()) {
                watch.timedOut(timeout);
                abort(timeout);
            }
        });
        result.whenComplete((whole, cause) -> {
            Time.cancel(timer);
            if (cause instanceof TimeoutException) {
                watch.timedOut((Exception) cause);
            } else if (cause instanceof CancellationException) {
                watch.cancelled((Exception) cause);
            }
            if (cause != null) {
                abort(cause);
            }
        });
        response.unread.subscribe(this);
        subscriber.getBody().whenComplete((body, thrown) -> {
            if (thrown == null) {
                result.complete(response.with(body));
            } else {
                abort(AsyncCall.unwrap(thrown));
            }
        });
        // A subscriber need not pass an error on to its body.
        broken.thenAccept(result::completeExceptionally);
    }

    /** Ends the transfer from this side. */
    private void abort(Throwable cause) {
        watch.stop();
        result.completeExceptionally(cause);
        if (end(() -> subscriber.onError(cause))) {
            source.thenAccept(Flow.Subscription::cancel);
        }
    }

    @Override
    public void onSubscribe(Flow.Subscription subscription) {
        source.complete(subscription);
        signal(() -> subscriber.onSubscribe(this));
    }

    @Override
    @SuppressWarnings("unchecked")
    public void onNext(Object piece) {
        synchronized (this) {
            if (ended) {
                return;
            }
            signals++;
            demand--;
            watch.waiting(false);
        }
        signal(() -> subscriber.onNext(
                piece instanceof ByteBuffer ? List.of((ByteBuffer) piece) : (List<ByteBuffer>) piece));
    }

    @Override
    public void onError(Throwable error) {
        watch.failed(error instanceof Exception ? (Exception) error : new IOException(error));
        end(() -> {
            subscriber.onError(error);
            broken.complete(error);
        });
    }

    @Override
    public void onComplete() {
        watch.stop();
        end(subscriber::onComplete);
    }

    @Override
    public void request(long count) {
        if (count <= 0) {
            abort(new IllegalArgumentException("a subscriber must request 1 or more, not " + count));
            return;
        }
        synchronized (this) {
            if (demand == 0 && signals == 0) {
                watch.waiting(true);
            }
            demand = count > Long.MAX_VALUE - demand ? Long.MAX_VALUE : demand + count;
        }
        source.join().request(count);
    }

    @Override
    public void cancel() {
        watch.cancelled(new CancellationException("the body was cancelled"));
        if (end(() -> {})) {
            source.join().cancel();
        }
    }

    /** Gives a signal that has been counted. */
    private void signal(Runnable signal) {
        guard(signal);
        Runnable due = null;
        synchronized (this) {
            if (--signals == 0) {
                watch.waiting(demand > 0);
                due = last;
                last = null;
            }
        }
        if (due != null) {
            guard(due);
        }
    }

    /** False if the transfer has ended already. */
    private boolean end(Runnable signal) {
        synchronized (this) {
            if (ended) {
                return false;
            }
            ended = true;
            if (signals > 0) {
                last = signal;
                return true;
            }
        }
        guard(signal);
        return true;
    }

    private void guard(Runnable signal) {
        try {
            signal.run();
        } catch (Throwable thrown) {
            abort(thrown);
        }
    }
}
