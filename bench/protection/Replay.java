import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.concurrent.TimeUnit;

/** Replays the traces in a folder through resilience4j, as its clock. traffic.py gives the formats. */
final class Replay extends Clock {
    private static final int FAIL = 1;
    private static final int START = 2;
    private static final Exception FAILURE = new IOException("down");

    private int now;

    public static void main(String[] args) throws IOException {
        try (DirectoryStream<Path> traces = Files.newDirectoryStream(Path.of(args[0]), "*.trace")) {
            for (Path path : traces) {
                ByteBuffer trace = ByteBuffer.wrap(Files.readAllBytes(path)).order(ByteOrder.LITTLE_ENDIAN);
                Files.write(Path.of(path + ".resilience4j.ran"), new Replay().run(trace));
            }
        }
    }

    private byte[] run(ByteBuffer trace) {
        CircuitBreaker breaker = CircuitBreaker.of("protection", CircuitBreakerConfig.custom().clock(this).build());
        byte[] ran = new byte[trace.remaining() / 24];
        int[] started = new int[ran.length];
        while (trace.hasRemaining()) {
            now = trace.getInt();
            int step = trace.getInt();
            int call = trace.getInt();
            if (step == START) {
                started[call] = now;
                ran[call] = (byte) (breaker.tryAcquirePermission() ? 1 : 0);
            } else if (ran[call] == 1 && step == FAIL) {
                breaker.onError(now - started[call], TimeUnit.MILLISECONDS, FAILURE);
            } else if (ran[call] == 1) {
                breaker.onSuccess(now - started[call], TimeUnit.MILLISECONDS);
            }
        }
        return ran;
    }

    @Override
    public Instant instant() {
        return Instant.ofEpochMilli(now);
    }

    @Override
    public ZoneId getZone() {
        return ZoneOffset.UTC;
    }

    @Override
    public Clock withZone(ZoneId zone) {
        return this;
    }
}
