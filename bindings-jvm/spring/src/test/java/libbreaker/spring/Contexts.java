package libbreaker.spring;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.junit.jupiter.api.function.Executable;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.MutablePropertySources;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.ByteArrayResource;

/** Starts a context with our auto-configuration. */
final class Contexts {
    private Contexts() {}

    static AnnotationConfigApplicationContext start(String yaml, Class<?>... beans) {
        return start(yaml, Map.of(), beans);
    }

    /** A later document of the YAML outranks an earlier one, as a profile's does. */
    static AnnotationConfigApplicationContext start(String yaml, Map<String, Object> variables, Class<?>... beans) {
        AnnotationConfigApplicationContext context = new AnnotationConfigApplicationContext();
        MutablePropertySources sources = context.getEnvironment().getPropertySources();
        try {
            new YamlPropertySourceLoader().load("yaml", new ByteArrayResource(yaml.getBytes(StandardCharsets.UTF_8)))
                    .forEach(sources::addFirst);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        sources.addFirst(new SystemEnvironmentPropertySource("variables", variables));
        for (Class<?> bean : beans) {
            context.register(bean);
        }
        context.register(BreakerAutoConfiguration.class);
        context.refresh();
        return context;
    }

    static void assertRefused(String why, Executable start) {
        String message = NestedExceptionUtils.getMostSpecificCause(assertThrows(Exception.class, start)).getMessage();
        assertTrue(message.contains(why), message);
    }
}
