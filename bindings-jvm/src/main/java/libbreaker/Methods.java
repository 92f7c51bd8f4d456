package libbreaker;

import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.stream.IntStream;

/** Turns methods into targets. */
final class Methods {
    private Methods() {}

    static Method find(Object target, String name, Object[] arguments) throws NoSuchMethodException {
        List<Method> matches = new ArrayList<>();
        collect(target.getClass(), name, arguments, matches);
        // An override is found once more in each type above it, and any one of those will do.
        if (matches.stream().map(method -> List.of(method.getParameterTypes())).distinct().count() != 1) {
            throw new NoSuchMethodException(target.getClass().getName() + " has "
                    + (matches.isEmpty() ? "no" : "more than one") + " public method " + name + " for these arguments");
        }
        return matches.get(0);
    }

    /** A class that its module hides, such as that of {@code List.of()}, is reached through a type above it. */
    private static void collect(Class<?> type, String name, Object[] arguments, List<Method> matches) {
        for (Method method : type.getMethods()) {
            if (method.getName().equals(name) && takes(method, arguments) && reaches(method)) {
                matches.add(method);
            }
        }
        if (matches.stream().anyMatch(method -> !method.isBridge())) {
            matches.removeIf(Method::isBridge);
        }
        for (Class<?> above : type.getInterfaces()) {
            if (matches.isEmpty()) {
                collect(above, name, arguments, matches);
            }
        }
        if (matches.isEmpty() && type.getSuperclass() != null) {
            collect(type.getSuperclass(), name, arguments, matches);
        }
    }

    /** Java 11 would open its own hidden classes too, with a warning. */
    private static boolean reaches(Method method) {
        Class<?> owner = method.getDeclaringClass();
        return (owner.getClassLoader() != null || Modifier.isPublic(owner.getModifiers())) && method.trySetAccessible();
    }

    private static boolean takes(Method method, Object[] arguments) {
        Class<?>[] types = method.getParameterTypes();
        return types.length == arguments.length && IntStream.range(0, types.length).allMatch(i -> arguments[i] == null
                ? !types[i].isPrimitive()
                : MethodType.methodType(types[i]).wrap().returnType().isInstance(arguments[i]));
    }

    @SuppressWarnings("unchecked")
    static <T> Callable<T> bind(Object target, Method method, Object[] arguments) {
        return () -> {
            try {
                return (T) method.invoke(target, arguments);
            } catch (InvocationTargetException wrapper) {
                throw Call.<RuntimeException>rethrow(wrapper.getCause());
            }
        };
    }

    static <I> I proxy(Executor executor, Class<I> type, I target) {
        Objects.requireNonNull(target, "target");
        InvocationHandler handler = (proxy, method, arguments) -> {
            if (method.getDeclaringClass() == Object.class) {
                return method.getName().equals("equals") ? proxy == arguments[0] : method.invoke(target);
            }
            method.trySetAccessible();
            Class<?> returned = method.getReturnType();
            return returned != Object.class && returned.isAssignableFrom(CompletableFuture.class)
                    ? executor.executeAsync(Methods.<CompletionStage<Object>>bind(target, method, arguments))
                    : executor.execute(bind(target, method, arguments));
        };
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }
}
