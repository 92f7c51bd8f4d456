package libbreaker.spring;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.lang.reflect.UndeclaredThrowableException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import libbreaker.Executor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.util.ReflectionUtils;

/** Runs one annotated method under its breaker. */
final class Guard {
    private final boolean isAsync;
    private final Executor breaker;
    /** Null if there are none. */
    private final Fallbacks fallbacks;

    Guard(Method method, Executor breaker, Fallbacks fallbacks) {
        isAsync = isStage(method.getReturnType());
        this.breaker = breaker;
        this.fallbacks = fallbacks;
    }

    /** Throws an {@link IllegalArgumentException} that says why, if the method cannot be protected. */
    static void check(Method method) {
        int hiding = method.getModifiers() & (Modifier.PRIVATE | Modifier.STATIC | Modifier.FINAL);
        // An interface's proxy, such as an HTTP client, has final methods but is wrapped through the interface.
        if (hiding != 0 && !Proxy.isProxyClass(method.getDeclaringClass())) {
            throw new IllegalArgumentException("Spring cannot intercept a " + Modifier.toString(hiding) + " method");
        }
        if (KotlinDetector.isSuspendingFunction(method)) {
            throw new IllegalArgumentException("a suspending function cannot be protected; return a CompletableFuture");
        }
        Class<?> returned = method.getReturnType();
        if (!isStage(returned) && endsLater(returned)) {
            throw new IllegalArgumentException("the breaker cannot see how a " + returned.getName()
                    + " ends; return a CompletableFuture or a CompletionStage");
        }
    }

    private static boolean isStage(Class<?> type) {
        return type == CompletableFuture.class || type == CompletionStage.class;
    }

    private static boolean endsLater(Class<?> type) {
        return Future.class.isAssignableFrom(type) || CompletionStage.class.isAssignableFrom(type)
                || Flow.Publisher.class.isAssignableFrom(type)
                || ReactiveAdapterRegistry.getSharedInstance().getAdapter(type) != null
                || type.getName().startsWith("org.springframework.web.context.request.async.");
    }

    Object run(ProxyMethodInvocation call) throws Exception {
        if (isAsync) {
            return breaker.executeAsync(Guard.<CompletionStage<Object>>attempt(call),
                    fallbacks == null ? null : error -> fallbacks.<CompletionStage<Object>>answer(call, error));
        }
        try {
            return breaker.execute(attempt(call), fallbacks == null ? null : error -> fallbacks.answer(call, error));
        } catch (InterruptedException interrupted) {
            // Spring will wrap it, and then only the flag tells of the interrupt.
            if (!ReflectionUtils.declaresException(call.getMethod(), InterruptedException.class)) {
                Thread.currentThread().interrupt();
            }
            throw interrupted;
        }
    }

    /** An invocation can proceed only once, so each attempt has a copy. */
    @SuppressWarnings("unchecked")
    private static <T> Callable<T> attempt(ProxyMethodInvocation call) {
        return () -> {
            try {
                return (T) call.invocableClone().proceed();
            } catch (Exception | Error thrown) {
                throw thrown;
            } catch (Throwable neither) {
                throw new UndeclaredThrowableException(neither);
            }
        };
    }
}
