package libbreaker;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/** Lends the thread that waits for an asynchronous call to that call, so that its retries and fallback run there. */
final class CallerThread implements java.util.concurrent.Executor {
    private final Thread thread = Thread.currentThread();
    private final Queue<Runnable> tasks = new ArrayDeque<>();
    /** A future, since the common pool, which the client needs, replaces a thread that waits for one. */
    private CompletableFuture<Void> news = new CompletableFuture<>();
    private boolean gone;

    @Override
    public void execute(Runnable task) {
        CompletableFuture<Void> waiting;
        synchronized (this) {
            waiting = !gone && tasks.add(task) ? news : null;
        }
        if (waiting != null) {
            waiting.complete(null);
        } else {
            Time.SYSTEM.work(task);
        }
    }

    /** Whether this is the caller's thread, and it has been interrupted. */
    boolean isInterrupted() {
        return thread == Thread.currentThread() && thread.isInterrupted();
    }

    /** An interrupt cancels the future. */
    <T> T await(CompletableFuture<T> future) throws ExecutionException, InterruptedException {
        future.whenComplete((value, error) -> execute(() -> {}));
        try {
            while (true) {
                CompletableFuture<Void> next = renew();
                runTasks();
                if (future.isDone()) {
                    return future.get();
                }
                next.get();
            }
        } finally {
            if (!future.isDone()) {
                future.completeExceptionally(new CancellationException("the caller was interrupted"));
            }
            synchronized (this) {
                gone = true;
            }
            runTasks();
        }
    }

    private synchronized CompletableFuture<Void> renew() {
        news = new CompletableFuture<>();
        return news;
    }

    private void runTasks() {
        for (Runnable task = nextTask(); task != null; task = nextTask()) {
            task.run();
        }
    }

    private synchronized Runnable nextTask() {
        return tasks.poll();
    }
}
