package libbreaker.spring;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import libbreaker.BreakerBuilder;
import libbreaker.ConfigException;
import libbreaker.OutsideHttp;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** The two keys of the configuration that name classes, and so mean nothing to the core. */
final class ExceptionLists {
    private static final String IGNORE = "ignoreexceptions";
    private static final String RETRY = "retryexceptions";
    static final Set<String> KEYS = Set.of(IGNORE, RETRY);

    private final Map<String, List<Class<? extends Exception>>> defaults;
    private final Map<String, Map<String, List<Class<? extends Exception>>>> byName = new HashMap<>();
    /** As in the core, a section serves a name in another letter case unless that has its own. */
    private final Map<String, String> spellings = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    private ExceptionLists(Map<String, List<Class<? extends Exception>>> defaults) {
        this.defaults = defaults;
    }

    /** Removes the lists from the config, and loads their classes. */
    static ExceptionLists takeFrom(Map<String, Object> config, ClassLoader loader) {
        ExceptionLists lists = new ExceptionLists(take("libbreaker.defaults", config.get("defaults"), loader));
        ConfigReader.table(config.get("breakers")).forEach((name, section) -> {
            lists.byName.put(name, take("libbreaker.breakers." + name, section, loader));
            lists.spellings.putIfAbsent(name, name);
        });
        return lists;
    }

    private static Map<String, List<Class<? extends Exception>>> take(String path, Object section, ClassLoader loader) {
        Map<String, Object> options = ConfigReader.table(section);
        Map<String, List<Class<? extends Exception>>> lists = new HashMap<>();
        for (String key : KEYS.stream().filter(options::containsKey).toList()) {
            String place = path + "." + key.replace("exceptions", "-exceptions");
            if (options.get(key) instanceof Map) {
                throw new ConfigException(place + " must be a list of class names");
            }
            List<Class<? extends Exception>> types = new ArrayList<>();
            for (String name : StringUtils.tokenizeToStringArray((String) options.remove(key), ",")) {
                types.add(load(place, name, loader));
            }
            lists.put(key, types);
        }
        return lists;
    }

    private static Class<? extends Exception> load(String place, String name, ClassLoader loader) {
        try {
            return ClassUtils.forName(name, loader).asSubclass(Exception.class);
        } catch (ClassNotFoundException missing) {
            throw new ConfigException(place + ": there is no class " + name + "; give its name with its package");
        } catch (ClassCastException other) {
            throw new ConfigException(place + ": " + name + " is not a subclass of java.lang.Exception");
        }
    }

    void apply(String name, BreakerBuilder options) {
        Map<String, List<Class<? extends Exception>>> lists = new HashMap<>(defaults);
        lists.putAll(byName.getOrDefault(byName.containsKey(name) ? name : spellings.get(name), Map.of()));
        List<Class<? extends Exception>> retried = lists.getOrDefault(RETRY, List.of());
        options.ignore(anyOf(lists.getOrDefault(IGNORE, List.of())));
        if (!retried.isEmpty()) {
            options.retryIf(anyOf(retried));
        }
    }

    private static OutsideHttp anyOf(List<Class<? extends Exception>> types) {
        return error -> types.stream().anyMatch(type -> type.isInstance(error));
    }
}
