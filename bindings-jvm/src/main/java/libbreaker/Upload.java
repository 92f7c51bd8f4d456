package libbreaker;

import java.net.http.HttpRequest;
import java.nio.ByteBuffer;
import java.util.concurrent.Flow;
import java.util.function.Consumer;

/** A request's body that comes from the caller's code, watched so that its faults are not held against the server. */
final class Upload implements HttpRequest.BodyPublisher {
    private final HttpRequest.BodyPublisher body;
    private final long length;
    private final Consumer<Throwable> onThrow;
    private volatile boolean failed;
    /** The client subscribes again after a redirect. */
    private volatile Relay latest;

    /** {@code onThrow} gets what the publisher throws, which the client may swallow. */
    Upload(HttpRequest.BodyPublisher body, Consumer<Throwable> onThrow) {
        this.body = body;
        this.onThrow = onThrow;
        length = body.contentLength();
    }

    /** Whether the publisher has thrown, reported an error, or given another length than it said. */
    boolean hasFailed() {
        return failed;
    }

    /** Whether the client has asked for a piece that has not come. */
    boolean isAwaited() {
        Relay relay = latest;
        return relay != null && relay.isAwaited();
    }

    @Override
    public long contentLength() {
        return length;
    }

    @Override
    public void subscribe(Flow.Subscriber<? super ByteBuffer> client) {
        Relay relay = new Relay(client);
        latest = relay;
        guard(() -> body.subscribe(relay));
    }

    private void guard(Runnable publishing) {
        try {
            publishing.run();
        } catch (RuntimeException | Error thrown) {
            failed = true;
            onThrow.accept(thrown);
            throw thrown;
        }
    }

    private final class Relay implements Flow.Subscriber<ByteBuffer>, Flow.Subscription {
        private final Flow.Subscriber<? super ByteBuffer> client;
        private volatile Flow.Subscription source;
        private long demand;
        private long given;
        private boolean complete;

        Relay(Flow.Subscriber<? super ByteBuffer> client) {
            this.client = client;
        }

        synchronized boolean isAwaited() {
            return !complete && (source == null || demand > 0);
        }

        @Override
        public void onSubscribe(Flow.Subscription subscription) {
            source = subscription;
            client.onSubscribe(this);
        }

        @Override
        public void onNext(ByteBuffer piece) {
            synchronized (this) {
                demand--;
                given += piece.remaining();
                if (length >= 0 && given > length) {
                    failed = true;
                }
            }
            client.onNext(piece);
        }

        @Override
        public void onError(Throwable error) {
            failed = true;
            client.onError(error);
        }

        @Override
        public void onComplete() {
            synchronized (this) {
                complete = true;
                if (given < length) {
                    failed = true;
                }
            }
            client.onComplete();
        }

        @Override
        public void request(long count) {
            synchronized (this) {
                demand = count > Long.MAX_VALUE - demand ? Long.MAX_VALUE : demand + count;
            }
            guard(() -> source.request(count));
        }

        @Override
        public void cancel() {
            source.cancel();
        }
    }
}
