package libbreaker;

/** Internal: making one has a fleet shown the type that a CFML catch would see, in place of the engine's class. */
public final class CfmlErrorTypes {
    public CfmlErrorTypes() {
        Errors.typeOf = CfmlErrorTypes::typeOf;
    }

    /** By reflection, since this jar cannot see the engine's classes. */
    private static String typeOf(Exception error) {
        try {
            return String.valueOf(error.getClass().getMethod("getCustomTypeAsString").invoke(error));
        } catch (ReflectiveOperationException notTheEngines) {
            return error.getClass().getName();
        }
    }
}
