package libbreaker;

import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Function;

/** Keeps the core and a {@link CustomState} in step. Its methods run within a {@link Visit}, and so under the lock. */
final class StateLink {
    private final ReentrantLock lock = new ReentrantLock();
    private final Breaker breaker;
    private final CustomState state;

    StateLink(Breaker breaker, CustomState state) {
        this.breaker = breaker;
        this.state = state;
    }

    void enter(boolean admits) {
        lock.lock();
        observe(admits);
    }

    void leave() {
        try {
            observe(false);
        } finally {
            lock.unlock();
        }
    }

    private void observe(boolean admits) {
        boolean opened = ask(CustomState::isOpened, false);
        boolean refusing = opened && admits && !ask(CustomState::canPerformHealthCheck, true);
        Native.check(Native.abi()
                .breaker_state_observe(breaker.handle, (byte) (opened ? 1 : 0), (byte) (refusing ? 1 : 0)), breaker);
    }

    /** A state that throws must not take calls down with it. */
    <R> R ask(Function<CustomState, R> question, R otherwise) {
        try {
            return question.apply(state);
        } catch (Throwable error) {
            Listener.warn("the custom state of " + breaker.name(), error);
            return otherwise;
        }
    }

    void tell(Consumer<CustomState> news) {
        ask(state -> {
            news.accept(state);
            return null;
        }, null);
    }
}
