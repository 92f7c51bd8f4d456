package libbreaker;

import java.io.IOException;
import java.io.InputStream;
import java.net.SocketTimeoutException;
import java.net.http.HttpTimeoutException;
import java.util.concurrent.CancellationException;

/** A response's body, whose reads tell a {@link BodyWatch} how they end. */
final class WatchedStream extends InputStream {
    private final InputStream body;
    private final BodyWatch watch;

    WatchedStream(InputStream body, BodyWatch watch) {
        this.body = body;
        this.watch = watch;
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }

    @Override
    public int read(byte[] bytes, int offset, int length) throws IOException {
        watch.waiting(true);
        try {
            int count = body.read(bytes, offset, length);
            if (count < 0) {
                watch.stop();
            }
            return count;
        } catch (IOException error) {
            if (Thread.currentThread().isInterrupted()) {
                watch.cancelled(error);
            } else if (error instanceof SocketTimeoutException || error instanceof HttpTimeoutException) {
                watch.timedOut(error);
            } else {
                watch.failed(error);
            }
            throw error;
        } finally {
            watch.waiting(false);
        }
    }

    @Override
    public int available() throws IOException {
        return body.available();
    }

    @Override
    public void close() throws IOException {
        watch.cancelled(new CancellationException("the body was closed"));
        body.close();
    }
}
