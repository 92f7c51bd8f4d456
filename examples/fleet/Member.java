import java.io.BufferedReader;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.Registry;

/** The same as member.py, in Java. Usage: java Member.java CONFIG NAME */
final class Member {
    public static void main(String[] arguments) throws Exception {
        Registry registry = Registry.load(Path.of(arguments[0]));
        for (Event.Kind kind : List.of(Event.Kind.OPENED, Event.Kind.CLOSED, Event.Kind.STORE_ERROR)) {
            registry.on(kind, event -> System.out.println("event " + kind));
        }
        Breaker breaker = registry.get(arguments[1]);

        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            String[] words = line.split(" ");
            if (words[0].equals("call")) {
                System.out.println(breaker.tryExecute(() -> get(words[1])).status());
            } else if (words[0].equals("ready")) {
                System.out.println(registry.ready());
            } else {
                if (words[0].equals("trip")) breaker.trip();
                if (words[0].equals("reset")) breaker.reset();
                System.out.println(breaker.state());
            }
        }
    }

    private static byte[] get(String url) throws Exception {
        try (InputStream body = URI.create(url).toURL().openStream()) {
            return body.readAllBytes();
        }
    }
}
