package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.net.http.HttpTimeoutException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import libbreaker.Breaker;
import libbreaker.Mode;
import libbreaker.State;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Attempts that outlast their limit on the real clock. */
class LatenessTest {
    private static final int CALLS = 10;

    /** It takes connections into its backlog, and never answers. */
    private static ServerSocket silentServer() throws IOException {
        return new ServerSocket(0, 100, InetAddress.getByName("127.0.0.1"));
    }

    private static HttpRequest request(ServerSocket server) {
        // The client refuses a timeout of zero.
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + server.getLocalPort()))
                .timeout(Breaker.remaining().orElseThrow().plusNanos(1)).build();
    }

    @Test
    void aClientThatIsGivenTheRemainingTimeKeepsItsRetriesAndFallback() throws Exception {
        Breaker breaker = Breaker.builder("api").timeout(Duration.ofMillis(30)).retries(1).retryDelay(Duration.ZERO)
                .option("retryBudget", "off").mode(Mode.FORCE_CLOSED).build();
        HttpClient client = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build();
        try (ServerSocket server = silentServer()) {
            for (int call = 0; call < CALLS; call++) {
                assertInstanceOf(HttpTimeoutException.class,
                        breaker.<Object>execute(() -> client.send(request(server), BodyHandlers.discarding()), e -> e));
                assertEquals(-1, breaker.executeAsync(
                        () -> client.sendAsync(request(server), BodyHandlers.discarding())
                                .thenApply(HttpResponse::statusCode),
                        error -> CompletableFuture.completedFuture(-1)).get());
            }
        }
        assertEquals(List.of(2L * CALLS, 2L * CALLS),
                List.of(breaker.snapshot().retries(), breaker.snapshot().fallbacks()));
    }

    @Test
    void aHangOpensTheCircuit() {
        Breaker breaker = Breaker.builder("api").timeout(Duration.ofMillis(20)).consecutiveFailures(1)
                .openFor(Duration.ofHours(1)).build();
        // On a busy machine, real pauses may excuse two.
        for (int call = 0; call < 3; call++) {
            breaker.tryExecuteAsync(CompletableFuture::new).join();
        }
        assertEquals(State.OPEN, breaker.state());
    }

    @Test
    @DisabledOnOs(OS.WINDOWS)
    void aFrozenProcessDoesNotBlameTheDependency() throws Exception {
        ChildJvm.run(List.of(), List.of(), Freezes.class);
    }
}
