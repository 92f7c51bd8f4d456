package libbreaker;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;

/** Finds the native library, and the fastest way that this JVM has to call it. */
final class Loader {
    private Loader() {}

    static Backend load() {
        String chosen = System.getProperty("libbreaker.library");
        if (chosen != null) {
            return open(Path.of(chosen).toAbsolutePath(), "Check the system property libbreaker.library.");
        }
        String platform = platform();
        try {
            return loadPacked(platform);
        } catch (UnsatisfiedLinkError error) {
            // A release has a second build for Linux, which is for Alpine and the like. Each loads only on its own libc.
            try {
                return loadPacked(platform + "-musl");
            } catch (UnsatisfiedLinkError second) {
                throw error;
            }
        }
    }

    private static Backend loadPacked(String platform) {
        String file = System.mapLibraryName("breaker");
        try (InputStream packed = Loader.class.getResourceAsStream("native/" + platform + "/" + file)) {
            if (packed == null) {
                throw new UnsatisfiedLinkError("This libbreaker jar has no native library for " + platform
                        + ". Build one from libbreaker's source with `cargo build --release -p libbreaker-c`"
                        + " and start Java with -Dlibbreaker.library=/path/to/" + file);
            }
            return unpack(packed, file);
        } catch (IOException cause) {
            throw failure("libbreaker cannot unpack its native library", cause,
                    "Set the system property libbreaker.tmpdir to a folder that it may write to.");
        }
    }

    /** A private folder of its own, so that nobody can swap the file and class loaders do not meet. */
    private static Backend unpack(InputStream packed, String file) throws IOException {
        Path parent = Path.of(System.getProperty("libbreaker.tmpdir", System.getProperty("java.io.tmpdir")));
        Path folder = Files.createTempDirectory(parent.toAbsolutePath(), "libbreaker");
        Path library = folder.resolve(file);
        try {
            Files.copy(packed, library);
            return open(library, "If that folder is mounted noexec, set the system properties libbreaker.tmpdir and"
                    + " jna.tmpdir to one that is not. If it was built for another libc, set libbreaker.library to a build"
                    + " of your own.");
        } finally {
            // Only Windows refuses to delete a library in use.
            for (File leftover : List.of(library.toFile(), folder.toFile())) {
                leftover.delete();
            }
        }
    }

    private static Backend open(Path library, String mend) {
        try {
            Class<?> foreign = foreignBackend();
            return foreign == null
                    ? JnaBackend.open(library)
                    : (Backend) foreign.getDeclaredConstructor(Path.class).newInstance(library);
        } catch (ReflectiveOperationException | LinkageError cause) {
            throw failure("libbreaker cannot load " + library,
                    cause instanceof InvocationTargetException ? cause.getCause() : cause, mend);
        }
    }

    /** The jar shows this class to Java 22 and later only. */
    private static Class<?> foreignBackend() {
        try {
            return "jna".equalsIgnoreCase(System.getProperty("libbreaker.backend"))
                    ? null
                    : Class.forName("libbreaker.ForeignBackend");
        } catch (ClassNotFoundException older) {
            return null;
        }
    }

    /** As {@code uname} has it: linux-x86_64, darwin-aarch64, windows-x86_64. */
    private static String platform() {
        String system = System.getProperty("os.name").toLowerCase(Locale.ROOT).split(" ")[0];
        return system.replace("mac", "darwin") + "-" + System.getProperty("os.arch").replace("amd64", "x86_64");
    }

    private static UnsatisfiedLinkError failure(String what, Throwable cause, String mend) {
        UnsatisfiedLinkError error = new UnsatisfiedLinkError(what + " (" + cause + "). " + mend);
        error.initCause(cause);
        return error;
    }
}
