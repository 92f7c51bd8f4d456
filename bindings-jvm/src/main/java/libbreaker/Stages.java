package libbreaker;

import java.util.concurrent.CompletionStage;

/** Tells a stage from a value. Before Java 23, an {@code instanceof} that fails takes a fifth of a healthy call. */
final class Stages {
    private static final boolean REMEMBERS = Runtime.version().feature() < 23;
    private static final ClassValue<Boolean> IS_STAGE = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return CompletionStage.class.isAssignableFrom(type);
        }
    };

    private Stages() {}

    static boolean isStage(Object value) {
        return REMEMBERS ? value != null && IS_STAGE.get(value.getClass()) : value instanceof CompletionStage;
    }
}
