package libbreaker;

import java.time.Duration;

/** The instruction that ended a list, and that only the task itself can do: run, wait, fallback, done and so on. */
final class Step {
    private static final Status[] STATUSES = Status.values();

    /** The two steps of a call that stays on the fast lane, and has no limit or receipt. */
    static final Step ENTERED = entered(null);
    static final Step SUCCEEDED = new Step(Header.INSTRUCTION_DONE, Header.OK, 1, null, null, false);

    final int kind;
    /** The attempt to run, or the last of a call that is over. */
    final int attempt;
    /** What the caller or the fallback gets. May be null. */
    final Exception error;
    /** How long to run or wait. Null for no limit. */
    final Duration left;
    /** The attempt's whole time limit, or null. */
    final Duration allowed;
    /** Above 0 if the attempt to run is a probe: its ticket. */
    final double probe;
    /** When to ask the core for another attempt beside those that run. Null for never. */
    final Duration resumeAfter;
    /** Null unless the attempt to run has an injected failure. */
    final String injectedMessage;
    /** Names the attempt to run once it is over. Null unless its task wants receipts. */
    long[] receipt;
    private final int detail;
    private final boolean flag;

    private Step(int kind, int detail, int attempt, Exception error, Duration left, boolean flag) {
        this.kind = kind;
        this.detail = detail;
        this.attempt = attempt;
        this.error = error;
        this.left = left;
        this.flag = flag;
        allowed = kind == Header.INSTRUCTION_RUN ? left : null;
        probe = 0;
        resumeAfter = null;
        injectedMessage = null;
    }

    /** Reads an instruction to run. */
    private Step(Buffer list) {
        kind = Header.INSTRUCTION_RUN;
        detail = list.get(Layout.INSTRUCTION_DETAIL);
        attempt = list.get(Layout.INSTRUCTION_ATTEMPT);
        error = null;
        left = list.duration(Header.AT_RUN_UNTIL);
        flag = list.value(Header.AT_RUN_MAY_RETRY) > 0;
        allowed = list.duration(Header.AT_RUN_ALLOWED);
        probe = list.value(Header.AT_RUN_PROBE);
        resumeAfter = list.duration(Header.AT_RUN_RESUME_AT);
        injectedMessage = detail == Header.INJECTION_FAILURE ? list.text(Layout.INSTRUCTION_MESSAGE) : null;
    }

    /** The first attempt of a call on the fast lane. The allowance may be null. */
    static Step entered(Duration allowance) {
        return new Step(Header.INSTRUCTION_RUN, Header.INJECTION_NONE, 1, null, allowance, true);
    }

    static Step read(Buffer list, Exception error) {
        int kind = list.get(Layout.INSTRUCTION_KIND);
        int attempt = list.get(Layout.INSTRUCTION_ATTEMPT);
        switch (kind) {
            case Header.INSTRUCTION_RUN:
                return new Step(list);
            case Header.INSTRUCTION_WAIT:
                return new Step(kind, 0, attempt, null, list.duration(Header.AT_WAIT_UNTIL),
                        list.value(Header.AT_WAIT_DELAY) > 0);
            default:
                return new Step(kind, list.get(Layout.INSTRUCTION_DETAIL), attempt, error, null,
                        kind == Header.INSTRUCTION_FALLBACK && list.value(Header.AT_FALLBACK_LOG_ERROR) > 0);
        }
    }

    /** The attempt is to fail or time out in place of its target. */
    boolean isInjected() {
        return runs() && detail != Header.INJECTION_NONE;
    }

    boolean runs() {
        return kind == Header.INSTRUCTION_RUN;
    }

    boolean waits() {
        return kind == Header.INSTRUCTION_WAIT;
    }

    boolean fallsBack() {
        return kind == Header.INSTRUCTION_FALLBACK;
    }

    boolean isLast() {
        return !runs() && !waits();
    }

    boolean mayRetry() {
        return runs() && flag;
    }

    /** Only time is waited for. */
    boolean isDelay() {
        return waits() && flag;
    }

    boolean logsError() {
        return fallsBack() && flag;
    }

    Status status() {
        return STATUSES[detail];
    }
}
