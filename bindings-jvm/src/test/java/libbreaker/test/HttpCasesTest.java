package libbreaker.test;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import libbreaker.BreakerHttpClient;
import libbreaker.Registry;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

class HttpCasesTest {
    private static final HttpClient BARE = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static HttpCases cases;

    @BeforeAll
    static void startServer() throws IOException {
        cases = new HttpCases();
    }

    @AfterAll
    static void stopServer() {
        cases.stop();
    }

    private static HttpClient client(Registry registry) {
        return BreakerHttpClient.builder(BARE).registry(registry).build();
    }

    private static HttpRequest request(String method, URI uri, Map<String, String> headers, String body) {
        HttpRequest.Builder request = HttpRequest.newBuilder(uri);
        headers.forEach(request::header);
        return request.method(method, body == null ? BodyPublishers.noBody() : BodyPublishers.ofString(body)).build();
    }

    @TestFactory
    List<DynamicTest> send() throws IOException {
        return cases.through((registry, method, uri, headers, body) -> {
            var response = client(registry).send(request(method, uri, headers, body), BodyHandlers.ofString());
            return response.statusCode() + " " + response.body();
        });
    }

    @TestFactory
    List<DynamicTest> sendAsync() throws IOException {
        return cases.through((registry, method, uri, headers, body) -> {
            var response =
                    client(registry).sendAsync(request(method, uri, headers, body), BodyHandlers.ofString()).get();
            return response.statusCode() + " " + response.body();
        });
    }

    @TestFactory
    List<DynamicTest> asAStream() throws IOException {
        return cases.through((registry, method, uri, headers, body) -> {
            HttpResponse<InputStream> response =
                    client(registry).send(request(method, uri, headers, body), BodyHandlers.ofInputStream());
            try (InputStream stream = response.body()) {
                return response.statusCode() + " " + new String(stream.readAllBytes(), StandardCharsets.UTF_8);
            }
        });
    }

    /** A handler that was applied twice would leave two bodies in the file. */
    @TestFactory
    List<DynamicTest> appendedToAFile(@TempDir Path folder) throws IOException {
        return cases.through((registry, method, uri, headers, body) -> {
            var handler = BodyHandlers.ofFile(Files.createTempFile(folder, "body", ""), StandardOpenOption.APPEND);
            var response = client(registry).sendAsync(request(method, uri, headers, body), handler).get();
            return response.statusCode() + " " + Files.readString(response.body());
        });
    }
}
