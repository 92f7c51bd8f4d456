package libbreaker.test;

import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.charset.StandardCharsets;

/** The server's end of one HTTP request, which a test answers step by step. The Spring module links to it. */
public final class Peer {
    private final Socket socket;

    /** Waits for the head of the next request. */
    public Peer(ServerSocket server) throws IOException {
        socket = server.accept();
        StringBuilder head = new StringBuilder();
        while (head.indexOf("\r\n\r\n") < 0) {
            int next = socket.getInputStream().read();
            if (next < 0) {
                throw new IOException("the client left after " + head);
            }
            head.append((char) next);
        }
    }

    /** Sends a whole response. */
    public Peer answer(int status, String body) throws IOException {
        return send(status, body.length(), body);
    }

    /** Sends a response without the second half of its body. */
    public Peer begin(int status) throws IOException {
        return send(status, 8, "half");
    }

    Peer send(int status, int length, String body) throws IOException {
        socket.getOutputStream().write(("HTTP/1.1 " + status + " Any\r\nConnection: close\r\nContent-Length: " + length
                + "\r\n\r\n" + body).getBytes(StandardCharsets.UTF_8));
        return this;
    }

    public void cut() throws IOException {
        socket.close();
    }

    /** Returns when the client has closed the connection. */
    public void awaitClose() throws IOException {
        try (socket) {
            socket.getInputStream().readAllBytes();
        } catch (SocketException reset) {
            // A client that closes with bytes unread resets the connection.
        }
    }
}
