package libbreaker.spring;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import libbreaker.Registry;
import libbreaker.Snapshot;
import libbreaker.micrometer.BreakerMetrics;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.ImportBeanDefinitionRegistrar;
import org.springframework.context.annotation.Role;
import org.springframework.core.type.AnnotationMetadata;

/** Makes the registry from the {@code libbreaker} properties, and gives {@link CircuitBreaker} its effect. */
@AutoConfiguration
@Import(BreakerAutoConfiguration.Proxies.class)
public final class BreakerAutoConfiguration {
    BreakerAutoConfiguration() {}

    @Bean
    @ConditionalOnMissingBean
    Registry breakerRegistry(ConfigurableApplicationContext context) {
        Map<String, Object> config = ConfigReader.read(context.getEnvironment());
        ExceptionLists lists = ExceptionLists.takeFrom(config, context.getClassLoader());
        Registry registry = Registry.withEnvironment(config);
        registry.addOptionsFor(lists::apply);
        registry.ready();
        return registry;
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static BreakerAdvisor breakerAdvisor(ConfigurableApplicationContext context) {
        return new BreakerAdvisor(context.getBeanFactory());
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static StartupCheck breakerStartupCheck() {
        return new StartupCheck();
    }

    /** Without this, {@code spring.aop.auto=false} would leave the methods unprotected. */
    static final class Proxies implements ImportBeanDefinitionRegistrar {
        @Override
        public void registerBeanDefinitions(AnnotationMetadata importer, BeanDefinitionRegistry beans) {
            AopConfigUtils.registerAutoProxyCreatorIfNecessary(beans);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.core.instrument.MeterRegistry")
    static final class Metrics {
        @Bean
        @ConditionalOnMissingBean
        BreakerMetrics breakerMetrics(Registry registry) {
            return new BreakerMetrics(registry);
        }
    }

    /** Always up: a restart mends no dependency, and every instance would leave the load balancer at once. */
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(HealthIndicator.class)
    @ConditionalOnProperty(name = "management.health.breakers.enabled", matchIfMissing = true)
    static final class Boot4Health {
        @Bean
        @ConditionalOnMissingBean(name = "breakersHealthIndicator")
        HealthIndicator breakersHealthIndicator(Registry registry) {
            return () -> Health.up().withDetails(circuits(registry)).build();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(org.springframework.boot.actuate.health.HealthIndicator.class)
    @ConditionalOnProperty(name = "management.health.breakers.enabled", matchIfMissing = true)
    static final class Boot3Health {
        @Bean
        @ConditionalOnMissingBean(name = "breakersHealthContributor")
        org.springframework.boot.actuate.health.HealthIndicator breakersHealthContributor(Registry registry) {
            return () -> org.springframework.boot.actuate.health.Health.up().withDetails(circuits(registry)).build();
        }
    }

    private static Map<String, Object> circuits(Registry registry) {
        Map<String, Object> circuits = new TreeMap<>();
        try {
            registry.snapshot().breakers().forEach((name, breaker) -> circuits.put(name, describe(breaker)));
        } catch (RuntimeException error) {
            // Actuator would fail the whole endpoint.
            return Map.of("error", error.toString());
        }
        return Map.of("circuits", circuits);
    }

    private static Map<String, Object> describe(Snapshot breaker) {
        Map<String, Object> fields = new LinkedHashMap<>();
        fields.put("state", breaker.state().toString());
        fields.put("mode", breaker.mode().toString());
        breaker.rule().ifPresent(rule -> fields.put("openedBy", rule.toString()));
        breaker.retryAfter().ifPresent(wait -> fields.put("retryAfterMillis", wait.toMillis()));
        fields.put("windowCalls", breaker.windowCalls());
        fields.put("windowFailures", breaker.windowFailures());
        return fields;
    }
}
