package libbreaker.test;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OverflowTest {
    /** Frames differ in size and number between the interpreter and each compiler, and so does where one overflows. */
    @ParameterizedTest
    @ValueSource(strings = {"-Xint", "-XX:TieredStopAtLevel=1", "-Xmixed"})
    void aCaughtStackOverflowCostsOnlyItsCall(String mode) throws Exception {
        // The last two spare the JVM a walk down the whole stack at each overflow.
        ChildJvm.run(List.of(), List.of(mode, "-Xss256k", "-XX:MaxJavaStackTraceDepth=30", "-XX:StackReservedPages=0"),
                Overflows.class);
    }
}
