package libbreaker;

import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import java.util.function.BiFunction;

/** Internal: implements the jar's interfaces with CFML functions. The engine's own proxies cannot see those. */
public final class CfmlProxies {
    private static final Object[] NO_ARGUMENTS = {};

    private final BiFunction<Object, Object[], Object> caller;

    /** The caller calls a CFML function with these arguments. */
    public CfmlProxies(BiFunction<Object, Object[], Object> caller) {
        this.caller = caller;
    }

    /** The functions go by the methods' names. A method that has none does nothing. */
    public Object implement(Class<?> type, String[] names, Object[] functions) {
        Map<String, Object> byName = new HashMap<>();
        for (int i = 0; i < names.length; i++) {
            byName.put(names[i], functions[i]);
        }
        Object identity = new Object();
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (proxy, method, arguments) -> {
            if (method.getDeclaringClass() == Object.class) {
                return method.invoke(identity, arguments);
            }
            Object function = byName.get(method.getName());
            return function == null ? null : caller.apply(function, arguments == null ? NO_ARGUMENTS : arguments);
        });
    }
}
