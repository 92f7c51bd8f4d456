package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs a program that may end its JVM, on the same Java and back end as the tests. */
final class ChildJvm {
    private ChildJvm() {}

    /** The launcher's words come before {@code java}. Fails with the program's output unless it exits with 0. */
    static void run(List<String> launcher, List<String> options, Class<?> program) throws Exception {
        List<String> command = new ArrayList<>(launcher);
        command.addAll(List.of(Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-cp", System.getProperty("java.class.path"), "-XX:-CreateCoredumpOnCrash",
                "-Dlibbreaker.backend=" + System.getProperty("libbreaker.backend")));
        if (Runtime.version().feature() >= 22) {
            command.add("--enable-native-access=ALL-UNNAMED");
        }
        command.addAll(options);
        command.add(program.getName());
        Process child = new ProcessBuilder(command).redirectErrorStream(true).start();
        try {
            var output = Threads.spawn(() -> new String(child.getInputStream().readAllBytes(), StandardCharsets.UTF_8));
            assertEquals(0, child.waitFor(), output.get());
        } finally {
            child.destroyForcibly();
        }
    }
}
