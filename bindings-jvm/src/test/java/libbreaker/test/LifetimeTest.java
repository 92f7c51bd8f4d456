package libbreaker.test;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.ref.WeakReference;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.FileSystem;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.function.Consumer;
import libbreaker.Breaker;
import libbreaker.Event;
import libbreaker.MemoryStorage;
import libbreaker.Mode;
import libbreaker.Permit;
import libbreaker.Registry;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LifetimeTest {
    private static final URL JAR = Breaker.class.getProtectionDomain().getCodeSource().getLocation();

    private static URLClassLoader anotherLoader() {
        return new URLClassLoader(new URL[] {JAR}, ClassLoader.getPlatformClassLoader());
    }

    private static Object newBreaker(ClassLoader loader) throws ReflectiveOperationException {
        Object builder = loader.loadClass("libbreaker.Breaker").getMethod("builder", String.class).invoke(null, "a");
        return builder.getClass().getMethod("build").invoke(builder);
    }

    @Test
    void theBackEndIsTheOneThatThisJavaShouldUse() {
        boolean foreign = Runtime.version().feature() >= 22 && System.getProperty("libbreaker.backend") == null;
        Registry registry = new Registry();
        registry.get("a");
        List<String> frames = new ArrayList<>();
        registry.on(Event.Kind.OPENED, event -> frames.add(Arrays.toString(new Throwable().getStackTrace())));
        registry.configure(Map.of("defaults", Map.of("mode", Mode.FORCE_OPEN)));
        assertTrue(frames.get(0).contains(foreign ? "ForeignBackend" : "JnaFunctions"), frames.get(0));
    }

    @Test
    void theJarLoadsInTwoMoreClassLoaders() throws Exception {
        try (URLClassLoader first = anotherLoader(); URLClassLoader second = anotherLoader()) {
            for (ClassLoader loader : List.of(first, second)) {
                Object breaker = newBreaker(loader);
                assertSame(loader, breaker.getClass().getClassLoader());
                assertEquals(7, breaker.getClass().getMethod("execute", Callable.class)
                        .invoke(breaker, (Callable<?>) () -> 7));
            }
        }
    }

    @Test
    void aLibraryThatCannotLoadSaysWhatToDoEveryTime() throws Exception {
        Breaker.builder("loads this class loader's library first").build();
        for (var fault : List.of(List.of("os.arch", "vax", "cargo build"),
                List.of("libbreaker.library", "missing.so", "missing.so"),
                List.of("libbreaker.tmpdir", "missing", "libbreaker.tmpdir"))) {
            String before = System.setProperty(fault.get(0), fault.get(1));
            try (URLClassLoader loader = anotherLoader()) {
                for (int time = 0; time < 2; time++) {
                    Throwable error = assertThrows(InvocationTargetException.class, () -> newBreaker(loader))
                            .getCause();
                    assertTrue(error instanceof UnsatisfiedLinkError && error.getMessage().contains(fault.get(2)),
                            error.toString());
                }
            } finally {
                System.getProperties().compute(fault.get(0), (key, value) -> before);
            }
        }
    }

    @Test
    void theLibraryForMuslIsUsedWhenTheUsualOneDoesNotLoad(@TempDir Path folder) throws Exception {
        try (FileSystem jar = FileSystems.newFileSystem(Path.of(JAR.toURI()), (ClassLoader) null);
                Stream<Path> files = Files.walk(jar.getPath("libbreaker/native"))) {
            for (Path library : files.filter(Files::isRegularFile).toArray(Path[]::new)) {
                Path usual = Files.createDirectories(folder.resolve(library.getParent().toString()));
                Path musl = Files.createDirectories(Path.of(usual + "-musl"));
                Files.copy(library, musl.resolve(library.getFileName().toString()));
                Files.writeString(usual.resolve(library.getFileName().toString()), "built for another libc");
            }
        }
        URL[] path = {folder.toUri().toURL(), JAR};
        try (URLClassLoader loader = new URLClassLoader(path, ClassLoader.getPlatformClassLoader())) {
            assertSame(loader, newBreaker(loader).getClass().getClassLoader());
        }
    }

    @Test
    void closingAndCollectingWithCallsInFlightIsSafe() throws Exception {
        FutureTask<Long> callers = Threads.spawn(() -> {
            long answered = 0;
            for (int i = 0; i < 2000; i++) {
                Registry registry = new Registry();
                Breaker breaker = registry.get("a", options -> options.maxConcurrent(2).maxQueue(1));
                breaker.on(Event.Kind.SUCCESS, event -> breaker.close());
                CompletableFuture<Integer> stage = new CompletableFuture<>();
                CompletableFuture<Integer> running = breaker.executeAsync(() -> stage);
                Permit permit = breaker.start();
                CompletableFuture<Integer> queued = breaker.executeAsync(() -> stage);
                registry.clear();
                registry.close();
                permit.success();
                stage.complete(1);
                answered += running.get() + queued.get();
            }
            return answered;
        });
        while (!callers.isDone()) {
            System.gc();
            Thread.sleep(20);
        }
        assertEquals(4000, callers.get());
    }

    @Test
    void aBreakerIsCollectedThoughItsListenerAndStorageHoldIt() throws Exception {
        Breaker breaker = Breaker.builder("a").failureCount(1).storage(new MemoryStorage()).build();
        breaker.on(Event.Kind.OPENED, holding(breaker));
        breaker.tryExecute(Busy::fail);
        WeakReference<Breaker> weak = new WeakReference<>(breaker);
        breaker = null;
        Threads.collectUntil(() -> weak.get() == null);
    }

    private static Consumer<Event> holding(Breaker breaker) {
        return event -> breaker.reset();
    }

    @Test
    void whatADroppedPermitSetsOffRunsOnAWorker() throws Exception {
        Breaker breaker = Breaker.builder("a").maxConcurrent(1).openAtCapacity(true).build();
        CompletableFuture<String> thread = new CompletableFuture<>();
        breaker.on(Event.Kind.CLOSED, event -> thread.complete(Thread.currentThread().getName()));
        breaker.start();
        Threads.collectUntil(thread::isDone);
        assertEquals("libbreaker-worker", thread.get());
        assertEquals(0, breaker.snapshot().inFlight());
    }

    @Test
    void aDroppedCallGivesBackItsSlot() throws Exception {
        Breaker breaker = Breaker.builder("a").maxConcurrent(1).build();
        breaker.executeAsync(CompletableFuture::new);
        Threads.collectUntil(() -> breaker.snapshot().inFlight() == 0);
        assertEquals(1, breaker.execute(() -> 1));
    }

    @Test
    void aDroppedPermitCountsAsIgnored() throws Exception {
        Breaker breaker = Breaker.builder("a").maxConcurrent(1).build();
        breaker.start();
        Threads.collectUntil(() -> breaker.snapshot().ignored() == 1);
        breaker.start().success();
    }
}
