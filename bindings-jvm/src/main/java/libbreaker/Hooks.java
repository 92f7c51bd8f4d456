package libbreaker;

import java.util.function.Predicate;

/** The user's functions that judge and answer calls. Each may be null. Immutable, so a call sees one set. */
final class Hooks {
    static final Hooks NONE = new Hooks(null, null, null, null);

    final Fallback<?> fallback;
    final Predicate<? super Exception> ignore;
    final Predicate<Object> failIf;
    final Predicate<? super Exception> retryIf;

    Hooks(Fallback<?> fallback, Predicate<? super Exception> ignore, Predicate<Object> failIf,
            Predicate<? super Exception> retryIf) {
        this.fallback = fallback;
        this.ignore = ignore;
        this.failIf = failIf;
        this.retryIf = retryIf;
    }

    Hooks with(Hooks later) {
        return new Hooks(
                later.fallback != null ? later.fallback : fallback,
                later.ignore != null ? later.ignore : ignore,
                later.failIf != null ? later.failIf : failIf,
                later.retryIf != null ? later.retryIf : retryIf);
    }

    boolean ignores(Exception error) {
        return ignore != null && ignore.test(error);
    }

    boolean fails(Object value) {
        return failIf != null && failIf.test(value);
    }

    boolean retries(Exception error) {
        return retryIf == null || retryIf.test(error);
    }
}
