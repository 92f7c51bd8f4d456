package libbreaker.spring;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Runs a bean's method under a breaker of the application's registry. A method that returns a
 * {@code CompletableFuture} or a {@code CompletionStage} is protected until that completes.
 *
 * <p>Spring's proxy does the work, so a call that the bean makes to itself is not protected.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface CircuitBreaker {
    /** The breaker's name. It may hold placeholders, such as <code>${payments.url}</code>. */
    String name();

    /**
     * A method of the same bean that answers a failure, a timeout or a rejection. It takes this method's parameters
     * and then an exception, or the exception alone. Among overloads, the nearest type of exception wins, and an
     * exception that none takes reaches the caller.
     */
    String fallbackMethod() default "";

    /** Labels the calls in events and metrics, and gives them that command's timeout and retries. */
    String command() default "";
}
