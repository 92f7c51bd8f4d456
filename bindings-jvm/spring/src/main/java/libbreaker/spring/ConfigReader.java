package libbreaker.spring;

import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import libbreaker.ConfigException;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.PropertySource;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.env.SystemEnvironmentPropertySource;

/**
 * Gathers the {@code libbreaker} properties into the nested maps of a config, which the core checks. Spring's binder
 * will not do: it drops punctuation from a breaker's name, and would keep both {@code open-for} and {@code OPENFOR}.
 */
final class ConfigReader {
    private static final Pattern PART = Pattern.compile("\\[(.*?)\\](?=[.\\[]|$)|[^.\\[]+");
    /** Tables whose keys are the user's own names. */
    private static final Set<String> NAMED = Set.of("breakers", "bulkheads", "commands");
    private static final Pattern SECTION = Pattern.compile("(defaults|breakers|bulkheads|store|maxbreakers).*");
    private static final Pattern RESILIENCE4J =
            Pattern.compile("(circuitbreaker|retry|bulkhead|ratelimiter|timelimiter)?(instances|configs).*");

    private final Map<String, Object> config = new LinkedHashMap<>();

    private ConfigReader() {}

    /** Tables and exception lists have their keys as {@link #loosely} spells them. A list is text, with commas. */
    static Map<String, Object> read(ConfigurableEnvironment environment) {
        List<PropertySource<?>> sources = new ArrayList<>(environment.getPropertySources().stream().toList());
        Collections.reverse(sources);
        ConfigReader reader = new ConfigReader();
        for (PropertySource<?> source : sources) {
            if (source instanceof EnumerablePropertySource<?> listed) {
                reader.overlay(listed);
            }
        }
        resolve(reader.config, environment);
        return reader.config;
    }

    private void overlay(EnumerablePropertySource<?> source) {
        boolean isEnvironment = source instanceof SystemEnvironmentPropertySource;
        // These two also hold what is not configuration, such as libbreaker.tmpdir.
        boolean isShared = isEnvironment
                || source.getName().equals(StandardEnvironment.SYSTEM_PROPERTIES_PROPERTY_SOURCE_NAME);
        Map<List<String>, String> values = new LinkedHashMap<>();
        for (String property : source.getPropertyNames()) {
            List<String> parts = isEnvironment ? List.of(property.toLowerCase(Locale.ROOT).split("[_.]+"))
                    : PART.matcher(property).results().map(part -> part.group(part.group(1) == null ? 0 : 1)).toList();
            if (parts.size() < 2 || !parts.get(0).equalsIgnoreCase("libbreaker")) {
                continue;
            }
            parts = parts.subList(1, parts.size());
            String joined = loosely(String.join("", parts));
            if (RESILIENCE4J.matcher(joined).matches()) {
                throw new ConfigException(property + " is laid out as for resilience4j; put each breaker under "
                        + "libbreaker.breakers and what they share under libbreaker.defaults, and see "
                        + "docs/migrating.md for the options' names");
            }
            if (!isShared || SECTION.matcher(joined).matches()) {
                Object value = source.getProperty(property);
                String text = value == null ? "" : value.toString();
                if (isListItem(parts)) {
                    parts = parts.subList(0, parts.size() - 1);
                }
                values.merge(isEnvironment ? regroup(parts) : parts, text, (earlier, item) -> earlier + "," + item);
            }
        }
        values.forEach(this::put);
    }

    private static boolean isListItem(List<String> parts) {
        String list = loosely(String.join("", parts.subList(0, parts.size() - 1)));
        return parts.get(parts.size() - 1).matches("\\d+") && ExceptionLists.KEYS.stream().anyMatch(list::endsWith);
    }

    /** In a variable, an underscore may part two levels, or stand for punctuation in a name or a key. */
    private List<String> regroup(List<String> words) {
        List<String> path = new ArrayList<>();
        Map<String, Object> table = config;
        for (int at = 0, end; at < words.size(); at = end) {
            String key = words.get(at);
            end = at + 1;
            if (holdsNames(path)) {
                for (int last = end; last < words.size(); last++) {
                    String wanted = String.join("", words.subList(at, last));
                    for (String name : table.keySet()) {
                        if (loosely(name).equals(wanted)) {
                            key = name;
                            end = last;
                        }
                    }
                }
            } else if (!NAMED.contains(key) && !key.equals("defaults")) {
                end = words.size();
                key = String.join("_", words.subList(at, end));
            }
            path.add(key);
            table = table(table.get(key));
        }
        return path;
    }

    private void put(List<String> parts, String value) {
        List<String> path = new ArrayList<>();
        Map<String, Object> table = config;
        for (String part : parts) {
            String key = holdsNames(path) ? part : spelling(table, part);
            path.add(key);
            if (path.size() < parts.size()) {
                refuseDottedName(path, parts);
                Map<String, Object> inner = table(table.get(key));
                table.put(key, inner);
                table = inner;
            } else if (!value.isEmpty() || !(table.get(key) instanceof Map)) {
                table.put(key, value);
            }
        }
    }

    /** The core would say to quote the name, which is no help here. */
    private static void refuseDottedName(List<String> tables, List<String> parts) {
        int last = tables.size() - 1;
        if (last > 1 && holdsNames(tables.subList(0, last - 1)) && !tables.get(last).equals("commands")) {
            throw new ConfigException("libbreaker." + String.join(".", parts) + ": " + parts.get(last)
                    + " cannot hold a table or a list; if the name has dots, put it in brackets: \"["
                    + String.join(".", parts.subList(last - 1, parts.size() - 1)) + "]\"");
        }
    }

    private static boolean holdsNames(List<String> path) {
        return path.size() % 2 == 1 && NAMED.contains(path.get(path.size() - 1));
    }

    /** One spelling for each key, so that a profile or a variable replaces what the file gave. */
    private static String spelling(Map<String, Object> table, String key) {
        String loose = loosely(key);
        if (NAMED.contains(loose) || loose.equals("defaults") || ExceptionLists.KEYS.contains(loose)) {
            return loose;
        }
        return table.keySet().stream().filter(known -> loosely(known).equals(loose)).findFirst().orElse(key);
    }

    /** Comes last, since a placeholder in a value that was replaced need not resolve. Empty means not given. */
    private static void resolve(Map<String, Object> table, ConfigurableEnvironment environment) {
        table.replaceAll((key, value) -> {
            if (value instanceof String text) {
                String resolved = environment.resolveRequiredPlaceholders(text);
                return resolved.isBlank() ? null : resolved;
            }
            resolve(table(value), environment);
            return value;
        });
    }

    /** The value if it is a table, and otherwise a new one. */
    @SuppressWarnings("unchecked")
    static Map<String, Object> table(Object value) {
        return value instanceof Map ? (Map<String, Object>) value : new LinkedHashMap<>();
    }

    private static String loosely(String key) {
        return key.replaceAll("\\p{Punct}", "").toLowerCase(Locale.ROOT);
    }
}
