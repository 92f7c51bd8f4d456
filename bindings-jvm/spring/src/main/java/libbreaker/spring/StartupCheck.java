package libbreaker.spring;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils.MethodFilter;

/** Stops the application from starting if a {@link CircuitBreaker} cannot take effect. */
final class StartupCheck implements BeanFactoryPostProcessor, SmartInitializingSingleton {
    /** The classes of the beans that Spring has made. A test's mock is not one, and needs no proxy. */
    private final Map<String, Class<?>> made = new ConcurrentHashMap<>();
    private ConfigurableListableBeanFactory beans;
    private volatile boolean started;

    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory factory) {
        beans = factory;
        // Added by hand, to see even the beans that are made before Spring can proxy any.
        factory.addBeanPostProcessor(new BeanPostProcessor() {
            @Override
            public Object postProcessBeforeInitialization(Object bean, String name) {
                if (!started && factory.containsBeanDefinition(name)) {
                    made.put(name, bean.getClass());
                }
                return bean;
            }
        });
    }

    @Override
    public void afterSingletonsInstantiated() {
        started = true;
        BreakerAdvisor advisor = beans.getBean(BreakerAdvisor.class);
        for (String name : beans.getBeanDefinitionNames()) {
            Object singleton = beans.getSingleton(name);
            Class<?> type = made.containsKey(name) || singleton != null ? made.get(name) : declaredType(name);
            for (Method method : annotatedMethods(type)) {
                advisor.guard(method, ClassUtils.getUserClass(type));
                if (singleton != null && !isAdvised(singleton, advisor)) {
                    throw BreakerAdvisor.refusal(method, "Spring made the bean " + name + " without a proxy; "
                            + "if a BeanPostProcessor depends on it, mark that dependency @Lazy");
                }
            }
        }
        made.clear();
    }

    /** Of a bean that is lazy, or has another scope. */
    private Class<?> declaredType(String name) {
        return beans.getBeanDefinition(name).isAbstract() ? null : beans.getType(name, false);
    }

    private static Set<Method> annotatedMethods(Class<?> type) {
        if (type == null || !AnnotationUtils.isCandidateClass(type, CircuitBreaker.class)) {
            return Set.of();
        }
        MethodFilter isAnnotated = method -> AnnotatedElementUtils.hasAnnotation(method, CircuitBreaker.class);
        try {
            return MethodIntrospector.selectMethods(type, isAnnotated);
        } catch (IllegalStateException unreadable) {
            // Its methods name a class that is missing. Spring puts up with that in a bean that it never makes.
            return Set.of();
        }
    }

    /** Another proxy may have been put around ours. */
    private static boolean isAdvised(Object bean, BreakerAdvisor advisor) {
        return bean instanceof Advised proxy && (Arrays.asList(proxy.getAdvisors()).contains(advisor)
                || isAdvised(AopProxyUtils.getSingletonTarget(proxy), advisor));
    }
}
