package libbreaker.test;

import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Waits for what other threads or the collector must do. The test run's timeout bounds each wait. */
final class Threads {
    private Threads() {}

    static <T> FutureTask<T> spawn(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }

    static void inParallel(int threads, Callable<?> work) throws Exception {
        for (Future<?> task : Stream.generate(() -> spawn(work)).limit(threads).collect(Collectors.toList())) {
            task.get();
        }
    }

    static void until(BooleanSupplier condition) throws InterruptedException {
        while (!condition.getAsBoolean()) {
            Thread.sleep(1);
        }
    }

    static void collectUntil(BooleanSupplier condition) throws InterruptedException {
        until(() -> {
            System.gc();
            return condition.getAsBoolean();
        });
    }
}
