package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublisher;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandler;
import java.net.http.HttpResponse.BodyHandlers;
import java.net.http.HttpResponse.BodySubscribers;
import java.net.http.HttpTimeoutException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.SubmissionPublisher;
import java.util.function.Consumer;
import libbreaker.BreakerBuilder;
import libbreaker.BreakerException;
import libbreaker.BreakerHttpClient;
import libbreaker.CallTimeoutException;
import libbreaker.ConfigException;
import libbreaker.FailedResultException;
import libbreaker.InjectedException;
import libbreaker.ManualClock;
import libbreaker.Registry;
import libbreaker.Snapshot;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the shared cases leave out. */
class HttpClientTest {
    private static final HttpClient BARE = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final Duration LIMIT = Duration.ofMinutes(10);

    private final ManualClock clock = new ManualClock();
    private final Registry registry = new Registry(Map.of("defaults", Map.of("retry_delay", "0s")), clock);
    /** The statuses that {@link #own} has been applied to. */
    private final List<Integer> applied = new CopyOnWriteArrayList<>();
    private final CompletableFuture<Void> reading = new CompletableFuture<>();
    private final BodyHandler<String> own = info -> {
        applied.add(info.statusCode());
        return BodySubscribers.fromSubscriber(new Pieces(piece -> reading.complete(null)), Pieces::text);
    };
    private ServerSocket server;
    private HttpRequest get;

    @BeforeEach
    void listen() throws IOException {
        server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
        get = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + server.getLocalPort() + "/")).build();
    }

    @AfterEach
    void stopListening() throws IOException {
        server.close();
    }

    private BreakerHttpClient.Builder builder(Consumer<BreakerBuilder> options) {
        return BreakerHttpClient.builder(BARE).registry(registry).key(request -> "api").options(options);
    }

    private HttpClient client(Consumer<BreakerBuilder> options) {
        return builder(options).build();
    }

    private HttpRequest put(BodyPublisher body) {
        return HttpRequest.newBuilder(get.uri()).PUT(body).build();
    }

    private Peer accept() throws IOException {
        return new Peer(server);
    }

    private static Throwable errorOf(Future<?> future) {
        return assertThrows(ExecutionException.class, future::get).getCause();
    }

    private void assertCounts(long successes, long failures, long timeouts, long ignored) throws InterruptedException {
        Threads.until(() -> registry.get("api").snapshot().inFlight() == 0);
        Snapshot now = registry.get("api").snapshot();
        assertEquals(List.of(successes, failures, timeouts, ignored),
                List.of(now.successes(), now.failures(), now.timeouts(), now.ignored()));
    }

    @Test
    void aReplacedResponseIsReleasedAndNeverMeetsTheHandler() throws Exception {
        var answer = client(options -> options.retries(1)).sendAsync(get, own);
        accept().begin(503).awaitClose();
        accept().answer(200, "whole");
        assertEquals("whole", answer.get().body());
        assertSame(get, answer.get().request());
        assertEquals(List.of(200), applied);
    }

    @Test
    void aCutBodyIsRetriedOnlyIfItWasReadIntoMemory() throws Exception {
        HttpClient client = client(options -> options.retries(1));
        var answer = client.sendAsync(get, BodyHandlers.ofString(StandardCharsets.UTF_8));
        accept().begin(200).cut();
        accept().answer(200, "whole");
        assertEquals("whole", answer.get().body());
        assertCounts(1, 1, 0, 0);

        answer = client.sendAsync(get, own);
        Peer peer = accept().begin(200);
        reading.get();
        peer.cut();
        assertInstanceOf(IOException.class, errorOf(answer));
        assertEquals(List.of(200), applied);
        assertCounts(2, 2, 0, 0);
    }

    @Test
    void theTimeoutCoversABodyThatTheCallerWaitsFor() throws Exception {
        var answer = client(options -> options.timeout(LIMIT)).sendAsync(get, own);
        Peer peer = accept().begin(200);
        reading.get();
        clock.advance(LIMIT);
        assertInstanceOf(CallTimeoutException.class,
                assertInstanceOf(HttpTimeoutException.class, errorOf(answer)).getCause());
        peer.awaitClose();
    }

    @Test
    void aBodyThatStallsInMemoryIsATimeout() throws Exception {
        var answer = client(options -> options.timeout(LIMIT)).sendAsync(get, BodyHandlers.ofByteArray());
        Peer peer = accept().begin(200);
        clock.advance(LIMIT);
        assertInstanceOf(HttpTimeoutException.class, errorOf(answer));
        peer.awaitClose();
        assertCounts(0, 1, 1, 0);
    }

    @Test
    void aStreamOutlivesTheTimeoutAndCountsOnlyIfItIsGivenUpStalled() throws Exception {
        HttpClient client = client(options -> options.timeout(LIMIT));
        for (Duration silence : List.of(Duration.ZERO, LIMIT)) {
            var answer = client.sendAsync(get, BodyHandlers.ofInputStream());
            Peer peer = accept().send(200, 8, "");
            InputStream body = answer.get().body();
            clock.advance(silence);
            body.close();
            peer.awaitClose();
        }
        assertCounts(2, 1, 1, 0);
    }

    @Test
    void aHedgeWinsAndItsOwnBodyCounts() throws Exception {
        HttpClient client = client(options -> options.hedgeAfter(Duration.ofSeconds(1)));
        var answer = Threads.spawn(() -> client.send(get, own));
        Peer slow = accept();
        clock.advance(Duration.ofSeconds(1));
        Peer quick = accept().begin(200);
        reading.get();
        try {
            slow.begin(201);
        } catch (IOException closedAlready) {
            // Only a client older than Java 16 waits for the headers before it lets go.
        }
        slow.awaitClose();
        quick.cut();
        assertInstanceOf(IOException.class, errorOf(answer));
        assertEquals(List.of(200), applied);
        assertEquals(1, registry.get("api").snapshot().consecutiveFailures());
    }

    @Test
    void aBodyThatMayBeUsedUpIsSentOnce() throws Exception {
        HttpClient client = client(options -> options.retries(2).hedgeAfter(Duration.ofSeconds(1)));
        for (BodyPublisher body : List.of(BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(new byte[3])),
                BodyPublishers.fromPublisher(BodyPublishers.ofString("abc"), 3))) {
            var answer = client.sendAsync(put(body), BodyHandlers.ofString());
            Peer peer = accept();
            clock.advance(Duration.ofSeconds(1));
            peer.answer(503, "busy");
            assertEquals("busy", answer.get().body());
        }
        assertCounts(0, 2, 0, 0);
    }

    @Test
    void aFaultyUploadDoesNotCount() throws Exception {
        HttpClient client = builder(options -> {}).fallback((request, error) -> spare(request)).build();
        SubmissionPublisher<ByteBuffer> failed = new SubmissionPublisher<>();
        failed.closeExceptionally(new IOException("the disk is gone"));
        List<BodyPublisher> bodies = List.of(BodyPublishers.fromPublisher(failed),
                BodyPublishers.fromPublisher(subscriber -> Integer.parseInt("x")),
                BodyPublishers.fromPublisher(BodyPublishers.ofString("abc"), 2),
                BodyPublishers.fromPublisher(BodyPublishers.ofString("abc"), 4));
        for (BodyPublisher body : bodies) {
            errorOf(client.sendAsync(put(body), BodyHandlers.ofString()));
        }
        assertCounts(0, 0, 0, bodies.size());
    }

    @Test
    void anUploadThatStallsTimesOutButDoesNotCount() throws Exception {
        CompletableFuture<Void> asked = new CompletableFuture<>();
        var answer = client(options -> options.timeout(LIMIT))
                .sendAsync(put(BodyPublishers.fromPublisher(subscriber -> asked.complete(null))), own);
        asked.get();
        clock.advance(LIMIT);
        assertInstanceOf(HttpTimeoutException.class, errorOf(answer));
        assertCounts(0, 0, 0, 1);
    }

    @Test
    void aFaultyHandlerDoesNotCountAndFreesItsConnection(@TempDir Path folder) throws Exception {
        List<BodyHandler<?>> handlers = List.of(info -> BodySubscribers.replacing(Integer.parseInt("x")),
                BodyHandlers.fromSubscriber(new Pieces(Integer::parseInt)),
                BodyHandlers.ofFile(folder.resolve("missing/file")));
        for (BodyHandler<?> handler : handlers) {
            var answer = client(options -> options.retries(1)).sendAsync(get, handler);
            accept().begin(200).awaitClose();
            errorOf(answer);
        }
        assertCounts(handlers.size(), 0, 0, 0);
    }

    @Test
    void cancellingAndInterruptingDoNotCount() throws Exception {
        HttpClient client = client(options -> options.retries(1));
        var answer = client.sendAsync(get, BodyHandlers.ofString());
        Peer peer = accept().begin(200);
        assertTrue(answer.cancel(true));
        peer.awaitClose();

        FutureTask<?> blocked = new FutureTask<>(() -> client.send(get, BodyHandlers.ofString()));
        Thread thread = new Thread(blocked);
        thread.start();
        peer = accept().begin(200);
        thread.interrupt();
        assertInstanceOf(InterruptedException.class, errorOf(blocked));
        peer.awaitClose();
        assertCounts(0, 0, 0, 2);
    }

    private static HttpResponse<byte[]> spare(HttpRequest request) {
        return BreakerHttpClient.response(request, 203, Map.of("Content-Type", List.of("text/plain; charset=UTF-16")),
                "spare".getBytes(StandardCharsets.UTF_16));
    }

    @Test
    void aFallbackRunsOnTheCallersThreadAndItsBytesGoThroughTheHandler() throws Exception {
        List<Object> seen = new CopyOnWriteArrayList<>();
        HttpClient client = builder(options -> options.consecutiveFailures(1)).fallback((request, error) -> {
            seen.addAll(List.of(Thread.currentThread(), error.getMessage()));
            return spare(request);
        }).build();
        var released = Threads.spawn(() -> {
            accept().begin(503).awaitClose();
            return null;
        });
        assertEquals(203, client.send(get, own).statusCode());
        released.get();
        assertEquals(List.of(Thread.currentThread(), "the server answered with status 503"), seen);
        assertEquals(List.of(203), applied);
        assertEquals("spare", client.sendAsync(get, BodyHandlers.ofString()).get().body());
    }

    @Test
    void aFallbackMayDeclineButNotGiveAnythingElse() throws Exception {
        List<Exception> errors = new CopyOnWriteArrayList<>();
        HttpClient client = builder(options -> options.fallback(error -> "text")).fallback((request, error) -> {
            errors.add(error);
            return null;
        }).build();
        var answer = client.sendAsync(get, own);
        accept().answer(503, "busy");
        assertEquals("busy", answer.get().body());
        assertEquals(503, ((HttpResponse<?>) ((FailedResultException) errors.get(0)).value()).statusCode());

        registry.get("api").configure(options -> options.injectFailureRate(1));
        assertThrows(InjectedException.class, () -> client.send(get, own));
        assertThrows(InjectedException.class, () -> client(options -> {}).send(get, own));
        HttpClient mistaken = client(options -> options.fallback(error -> "text"));
        assertEquals(
                "the fallback of breaker api must give an HttpResponse whose body is a byte[], not a java.lang.String",
                assertThrows(BreakerException.class, () -> mistaken.send(get, own)).getMessage());
    }

    @Test
    void failIfAddsToTheFailures() throws Exception {
        var answer = client(options -> options.failIf(response -> "sorry".equals(((HttpResponse<?>) response).body())))
                .sendAsync(get, BodyHandlers.ofString());
        accept().answer(200, "sorry");
        assertEquals("sorry", answer.get().body());
        assertCounts(0, 1, 0, 0);
    }

    @Test
    void aFleetLearnsTheStatus(@TempDir Path folder) throws Exception {
        Map<String, ?> config = Map.of("store", "file://" + folder,
                "defaults", Map.of("consecutive_failures", 1, "quorum", "0%", "open_for", "1h"));
        try (Registry here = new Registry(config); Registry there = new Registry(config)) {
            Threads.until(here::ready);
            var watching = there.get("api");
            builder(options -> {}).registry(here).build().sendAsync(get, own);
            accept().answer(429, "");
            Threads.until(() -> watching.summary().endsWith("last error \"HTTP 429\""));
        }
    }

    @Test
    void whatCannotWorkIsRefused() {
        assertThrows(ConfigException.class, BreakerHttpClient.builder(BARE).options(it -> it.retries(-1))::build);
        assertThrows(UnsupportedOperationException.class, client(options -> {})::newWebSocketBuilder);
    }

    @Test
    void closingReachesTheWrappedClientWhereThatHasALifecycle() throws Exception {
        BreakerHttpClient client =
                BreakerHttpClient.builder(HttpClient.newHttpClient()).registry(registry).key(request -> "api").build();
        assertFalse(client.isTerminated());
        if (Runtime.version().feature() < 21) {
            client.close();
            assertTrue(client.awaitTermination(LIMIT) && !client.isTerminated());
            return;
        }
        AutoCloseable.class.cast(client).close();
        assertTrue(client.isTerminated());
        assertThrows(IOException.class, () -> client.send(get, own));
        assertCounts(0, 0, 0, 1);
    }

    private static final class Pieces implements Flow.Subscriber<List<ByteBuffer>> {
        private final StringBuilder text = new StringBuilder();
        private final Consumer<String> onPiece;

        Pieces(Consumer<String> onPiece) {
            this.onPiece = onPiece;
        }

        String text() {
            return text.toString();
        }

        @Override
        public void onSubscribe(Flow.Subscription subscription) {
            subscription.request(Long.MAX_VALUE);
        }

        @Override
        public void onNext(List<ByteBuffer> buffers) {
            buffers.forEach(buffer -> text.append(StandardCharsets.UTF_8.decode(buffer)));
            onPiece.accept(text());
        }

        @Override
        public void onError(Throwable error) {}

        @Override
        public void onComplete() {}
    }
}
