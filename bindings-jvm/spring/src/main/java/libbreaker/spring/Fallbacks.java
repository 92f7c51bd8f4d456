package libbreaker.spring;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The overloads of one annotated method's fallback. */
final class Fallbacks {
    /** The first that takes an exception is the best for it. */
    private final List<Method> overloads;

    /** Throws an {@link IllegalArgumentException} that says why, if there is none or one does not fit. */
    Fallbacks(Class<?> type, Method guarded, String name) {
        overloads = Arrays.stream(ReflectionUtils.getUniqueDeclaredMethods(type, ReflectionUtils.USER_DECLARED_METHODS))
                .filter(method -> method.getName().equals(name) && takesTheCall(method, guarded))
                .sorted(Comparator.comparingInt((Method method) -> depth(exceptionOf(method)))
                        .thenComparingInt(Method::getParameterCount).reversed())
                .toList();
        ResolvableType wanted = ResolvableType.forMethodReturnType(guarded, type);
        if (overloads.isEmpty()) {
            String parameters = Arrays.stream(guarded.getParameterTypes())
                    .map(parameter -> parameter.getSimpleName() + ", ").collect(Collectors.joining());
            throw new IllegalArgumentException("found no fallback method " + name + "(" + parameters + "Exception)"
                    + (parameters.isEmpty() ? "" : " or " + name + "(Exception)") + " in " + type.getName());
        }
        for (Method method : overloads) {
            ResolvableType given = ResolvableType.forMethodReturnType(method, type);
            if (!fits(given, wanted)) {
                throw new IllegalArgumentException(
                        "the fallback method " + name + " returns " + given + ", but must return " + wanted);
            }
            ReflectionUtils.makeAccessible(method);
        }
    }

    private static boolean takesTheCall(Method method, Method guarded) {
        int before = method.getParameterCount() - 1;
        if (before != 0 && before != guarded.getParameterCount()) {
            return false;
        }
        for (int at = 0; at < before; at++) {
            if (!ClassUtils.isAssignable(method.getParameterTypes()[at], guarded.getParameterTypes()[at])) {
                return false;
            }
        }
        return exceptionOf(method) == Throwable.class || Exception.class.isAssignableFrom(exceptionOf(method));
    }

    private static boolean fits(ResolvableType given, ResolvableType wanted) {
        if (!ClassUtils.isAssignable(wanted.toClass(), given.toClass())) {
            return false;
        }
        // The type variables of two methods cannot be compared.
        return !wanted.hasGenerics() || wanted.hasUnresolvableGenerics() || given.hasUnresolvableGenerics()
                || wanted.isAssignableFrom(given);
    }

    private static Class<?> exceptionOf(Method method) {
        return method.getParameterTypes()[method.getParameterCount() - 1];
    }

    private static int depth(Class<?> type) {
        return type == null ? 0 : 1 + depth(type.getSuperclass());
    }

    @SuppressWarnings("unchecked")
    <T> T answer(MethodInvocation call, Exception error) throws Exception {
        for (Method method : overloads) {
            if (exceptionOf(method).isInstance(error)) {
                Object[] arguments = Arrays.copyOf(call.getArguments(), method.getParameterCount());
                arguments[arguments.length - 1] = error;
                try {
                    return (T) method.invoke(call.getThis(), arguments);
                } catch (InvocationTargetException wrapper) {
                    ReflectionUtils.rethrowException(wrapper.getCause());
                }
            }
        }
        throw error;
    }
}
