package libbreaker.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse.BodyHandlers;
import java.net.http.HttpTimeoutException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import libbreaker.Breaker;
import libbreaker.BreakerBuilder;
import libbreaker.BreakerException;
import libbreaker.BreakerHttpClient;
import libbreaker.ManualClock;
import libbreaker.Registry;
import libbreaker.test.HttpCases;
import libbreaker.test.Peer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.SimpleClientHttpRequestFactory;
import org.springframework.web.client.HttpServerErrorException;
import org.springframework.web.client.ResourceAccessException;
import org.springframework.web.client.RestClient;
import org.springframework.web.client.RestClientException;

class BreakerInterceptorTest {
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final ClientHttpRequestFactory JDK = new JdkClientHttpRequestFactory(HTTP);
    private static final Duration LIMIT = Duration.ofMinutes(10);
    private static HttpCases cases;

    private final ManualClock clock = new ManualClock();
    private final Registry registry = new Registry(Map.of("defaults", Map.of("retry_delay", "0s")), clock);

    @BeforeAll
    static void startServer() throws IOException {
        cases = new HttpCases();
    }

    @AfterAll
    static void stopServer() {
        cases.stop();
    }

    @BeforeEach
    void clearServer() throws IOException {
        cases.clear();
    }

    @TestFactory
    List<DynamicTest> sharedCases() throws IOException {
        return cases.through((own, method, uri, headers, body) -> {
            var request = RestClient.builder().requestFactory(JDK).requestInterceptor(new BreakerInterceptor(own))
                    .build().method(HttpMethod.valueOf(method)).uri(uri).headers(all -> all.setAll(headers));
            return (body == null ? request : request.body(body)).exchange((sent, response) ->
                    response.getStatusCode().value() + " "
                            + new String(response.getBody().readAllBytes(), StandardCharsets.UTF_8));
        });
    }

    private RestClient.Builder builder(Consumer<BreakerBuilder> options) {
        return RestClient.builder().baseUrl(cases.url).requestFactory(JDK)
                .requestInterceptor(new BreakerInterceptor(registry, request -> "api", options));
    }

    private static String get(RestClient.Builder client, String path) {
        return client.build().get().uri(path).retrieve().body(String.class);
    }

    @Test
    void aFailedStatusIsStillSpringsError() {
        var error =
                assertThrows(HttpServerErrorException.class, () -> get(builder(it -> it.retries(1)), "/status/503"));
        assertEquals("status 503", error.getResponseBodyAsString());
        assertEquals(2, registry.get("api").snapshot().failures());
    }

    @Test
    void aLaterInterceptorSeesEachAttemptOnTheCallersThread() {
        List<Thread> threads = new CopyOnWriteArrayList<>();
        ClientHttpRequestInterceptor later = (request, body, execution) -> {
            threads.add(Thread.currentThread());
            return execution.execute(request, body);
        };
        assertEquals("status 200", get(builder(it -> it.retries(1)).requestInterceptor(later), "/flaky/1"));
        assertEquals(List.of(Thread.currentThread(), Thread.currentThread()), threads);
    }

    @Test
    void anAttemptWithALimitKnowsItAndRunsInTheBreakersContext() {
        ThreadLocal<String> user = ThreadLocal.withInitial(() -> "nobody");
        List<String> seen = new CopyOnWriteArrayList<>();
        RestClient.Builder client = builder(it -> it.timeout(LIMIT).context(task -> () -> {
            user.set("ada");
            task.run();
            user.remove();
        })).requestInterceptor((request, body, execution) -> {
            seen.add(user.get() + " " + Breaker.remaining().orElseThrow());
            return execution.execute(request, body);
        });
        get(client, "/status/200");
        assertEquals(List.of("ada " + LIMIT), seen);
    }

    @Test
    void theTimeoutFreesTheCallerOfAClientThatIgnoresInterrupts() throws Exception {
        var client = builder(it -> it.timeout(LIMIT)).requestFactory(new SimpleClientHttpRequestFactory());
        FutureTask<String> answer = new FutureTask<>(() -> get(client, "/hang"));
        new Thread(answer).start();
        cases.await("hanging", 1);
        clock.advance(LIMIT);
        Throwable error = assertThrows(ExecutionException.class, answer::get).getCause();
        assertInstanceOf(HttpTimeoutException.class, assertInstanceOf(ResourceAccessException.class, error).getCause());
        assertEquals(1, registry.get("api").snapshot().timeouts());
    }

    @Test
    void anInterruptAndAFaultyInterceptorDoNotCount() throws Exception {
        FutureTask<Boolean> flagged = new FutureTask<>(() -> {
            assertThrows(ResourceAccessException.class, () -> get(builder(it -> it.retries(1)), "/hang"));
            return Thread.currentThread().isInterrupted();
        });
        Thread thread = new Thread(flagged);
        thread.start();
        cases.await("hanging", 1);
        thread.interrupt();
        assertTrue(flagged.get());
        var faulty = builder(it -> {}).requestInterceptor((request, body, execution) -> {
            throw new IllegalStateException("no token");
        });
        assertThrows(IllegalStateException.class, () -> get(faulty, "/status/200"));
        assertEquals(2, registry.get("api").snapshot().ignored());
    }

    @Test
    void aFallbackMustGiveAResponse() {
        URI mirror = URI.create(cases.url + "/status/203");
        var client = builder(it -> it.fallback(error -> JDK.createRequest(mirror, HttpMethod.GET).execute()));
        assertEquals("status 203", get(client, "/status/503"));
        var mistaken = builder(it -> it.fallback(error -> "text"));
        assertTrue(assertThrows(BreakerException.class, () -> get(mistaken, "/status/503")).getMessage()
                .contains("must give a org.springframework.http.client.ClientHttpResponse"));
    }

    @Test
    void aFallbackServesOnlyItsOwnInterceptor() throws Exception {
        for (String path : List.of("/status/202", "/status/203")) {
            URI mirror = URI.create(cases.url + path);
            var client = builder(it -> it.fallback(error -> JDK.createRequest(mirror, HttpMethod.GET).execute()));
            assertEquals(get(client, path), get(client, "/status/503"));
        }
        HttpClient other = BreakerHttpClient.builder(HTTP).registry(registry).key(request -> "api").build();
        HttpRequest request = HttpRequest.newBuilder(URI.create(cases.url + "/status/503")).build();
        assertEquals(503, other.send(request, BodyHandlers.discarding()).statusCode());
        assertThrows(HttpServerErrorException.class, () -> get(builder(it -> {}), "/status/503"));
    }

    @Test
    void theExceptionListsLeaveItsRequestsAlone() {
        try (var context = Contexts.start("""
                libbreaker.defaults:
                  retries: 1
                  retry-delay: 0s
                  retry-exceptions: [org.springframework.web.client.HttpServerErrorException]
                  ignore-exceptions: [java.io.IOException]
                """)) {
            Registry bean = context.getBean(Registry.class);
            var client = RestClient.builder().baseUrl(cases.url).requestFactory(JDK)
                    .requestInterceptor(new BreakerInterceptor(bean));
            assertEquals("status 200", get(client, "/flaky/1"));
            assertThrows(RestClientException.class, () -> get(client, "/cut"));
            assertThrows(ResourceAccessException.class, () -> get(client, "/reset"));
            // A cut that comes with the headers is retried, and so counts twice.
            assertTrue(bean.get(cases.url).snapshot().failures() >= 4);
        }
    }

    static List<ClientHttpRequestFactory> factories() {
        return List.of(JDK, new SimpleClientHttpRequestFactory());
    }

    @ParameterizedTest
    @MethodSource("factories")
    void aReplacedResponseIsReleasedThoughItsBodyStalls(ClientHttpRequestFactory factory) throws Exception {
        try (ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"))) {
            var client = builder(it -> it.retries(1)).requestFactory(factory)
                    .baseUrl("http://127.0.0.1:" + server.getLocalPort());
            FutureTask<String> answer = new FutureTask<>(() -> get(client, "/"));
            new Thread(answer).start();
            new Peer(server).begin(503).awaitClose();
            Peer second = new Peer(server).answer(200, "whole");
            assertEquals("whole", answer.get());
            second.cut();
        }
    }

    @Test
    void theManualsExampleRuns(@TempDir Path folder) throws Exception {
        run("scripts/doc-examples", "java", "java", folder.toString(), "docs/java-clients.md");
        run(Path.of(System.getProperty("java.home"), "bin/java").toString(), "-ea",
                "-cp", System.getProperty("java.class.path"), folder.resolve("Orders.java").toString());
    }

    private static void run(String... command) throws Exception {
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, process.waitFor(), output);
    }
}
