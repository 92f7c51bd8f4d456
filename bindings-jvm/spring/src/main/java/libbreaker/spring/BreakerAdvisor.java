package libbreaker.spring;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import libbreaker.ConfigException;
import libbreaker.Executor;
import libbreaker.Registry;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.annotation.AnnotationMatchingPointcut;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.AnnotatedElementUtils;

/** Has Spring's proxies send each annotated method through its {@link Guard}. */
final class BreakerAdvisor implements PointcutAdvisor, Ordered {
    /**
     * Inside method security, so that a refusal gets no fallback. Outside a transaction, so that a retry has a new
     * one and a rejected call takes no connection.
     */
    private static final int ORDER = LOWEST_PRECEDENCE - 100;

    private final ConfigurableBeanFactory beans;
    private final Map<MethodClassKey, Guard> guards = new ConcurrentHashMap<>();

    BreakerAdvisor(ConfigurableBeanFactory beans) {
        this.beans = beans;
    }

    @Override
    public int getOrder() {
        return ORDER;
    }

    @Override
    public Pointcut getPointcut() {
        return new AnnotationMatchingPointcut(null, CircuitBreaker.class, true);
    }

    @Override
    public Advice getAdvice() {
        return (MethodInterceptor) call ->
                guard(call.getMethod(), AopUtils.getTargetClass(call.getThis())).run((ProxyMethodInvocation) call);
    }

    /** Throws an {@link IllegalStateException} that names the method if its annotation cannot work. */
    Guard guard(Method method, Class<?> type) {
        MethodClassKey key = new MethodClassKey(method, type);
        Guard guard = guards.get(key);
        if (guard == null) {
            // Not in computeIfAbsent, since making the registry may make beans that come back here.
            guard = make(AopUtils.getMostSpecificMethod(method, type), type);
            guards.put(key, guard);
        }
        return guard;
    }

    private Guard make(Method method, Class<?> type) {
        CircuitBreaker annotation = AnnotatedElementUtils.findMergedAnnotation(method, CircuitBreaker.class);
        try {
            Guard.check(method);
            Fallbacks fallbacks = annotation.fallbackMethod().isEmpty() ? null
                    : new Fallbacks(type, method, annotation.fallbackMethod());
            refuseExpression(annotation.name());
            refuseExpression(annotation.command());
            String name = beans.resolveEmbeddedValue(annotation.name());
            if (name.contains("${")) {
                throw new IllegalArgumentException("no property has a value for the name " + name);
            }
            Executor breaker = beans.getBean(Registry.class).get(name);
            String command = annotation.command();
            return new Guard(method, command.isEmpty() ? breaker : breaker.withCommand(command), fallbacks);
        } catch (IllegalArgumentException | ConfigException fault) {
            throw refusal(method, fault.getMessage());
        }
    }

    /** resilience4j evaluates these. Taken as text, one would put the calls for every argument in one circuit. */
    private static void refuseExpression(String text) {
        if (text.startsWith("#") || text.startsWith("@") || text.contains("#{")) {
            throw new IllegalArgumentException(text + " is a SpEL expression, which is not evaluated; to choose a "
                    + "breaker for each call, inject the Registry and call registry.get(name).execute(...)");
        }
    }

    static IllegalStateException refusal(Method method, String why) {
        return new IllegalStateException(
                "@CircuitBreaker on " + method.getDeclaringClass().getName() + "." + method.getName() + ": " + why);
    }
}
