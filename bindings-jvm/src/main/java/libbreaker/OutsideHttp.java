package libbreaker;

import java.util.function.Predicate;

/**
 * A test for {@code ignore} or {@code retryIf} that the HTTP adapters skip. It is for the exceptions that a client
 * throws to its caller, which do not exist yet when an adapter judges a request.
 */
@FunctionalInterface
public interface OutsideHttp extends Predicate<Exception> {}
