package libbreaker;

import java.lang.ref.Reference;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Objects;

/**
 * Gives the core a task's inputs, and does the instructions that come back. It has no order of its own.
 *
 * <p>Its fields always say how far it has got, so that {@link #abandon} can go on from wherever the stack overflowed.
 * An instruction that must be neither lost nor repeated checks for room first.
 */
final class Interpreter {
    private final Task task;
    private final Breaker breaker;
    private TaskHandle handle;
    /** Borrowed from an input until the step that answers it. */
    private Buffer buffer;
    /** The buffer has instructions that are still to be done. */
    private boolean listed;
    /** The core has not yet said that the task is over. */
    private boolean underWay;
    private boolean holdsState;
    private boolean watched;
    private Exception made;
    private Exception storageError;
    /** What a custom state has just given as its summary, or null. */
    String summary;

    Interpreter(Task task) {
        this.task = task;
        breaker = task.breaker;
    }

    /** Where the fields of the next input go. */
    Buffer input() {
        if (buffer == null) {
            buffer = Buffer.take();
        }
        return buffer;
    }

    /** Gives the core an input of this kind, and does all that follows until the task itself is needed. */
    Step drive(int kind) {
        send(kind);
        return finishList();
    }

    /** Says how an attempt ended: with {@code INPUT_REPORT}, or with a kind that reads a permit or a receipt. */
    Step report(int kind, int attempt, int outcome, Duration retryAfter) {
        if (task.reported != null && (outcome == Header.OUTCOME_FAILURE || outcome == Header.OUTCOME_FINAL_FAILURE)) {
            breaker.noteErrorType(task.reported);
        }
        input().set(Layout.INPUT_ATTEMPT, attempt).set(Layout.INPUT_OUTCOME, outcome).setTime(retryAfter);
        return drive(kind);
    }

    /** Has {@code wake} run, on any thread, whenever a wait ends early. Says whether this is the first time. */
    boolean watch(Runnable wake) {
        if (watched) {
            return false;
        }
        watched = true;
        Notices.watch(handle.id, wake);
        return true;
    }

    /** Does what is left of the list, and then gives back all that the task holds. */
    void abandon() {
        // The rest of a list that had the custom state's lock cannot be done without it.
        if (listed && !holdsState) {
            finishList();
        }
        holdsState = false;
        if (underWay) {
            drive(Header.INPUT_ABANDON);
        }
        if (task.permit != null) {
            report(Header.INPUT_SETTLE, 1, Header.OUTCOME_IGNORED, null);
        }
        giveBack();
    }

    private void send(int kind) {
        input().setKind(kind, breaker);
        boolean handsOver =
                kind == Header.INPUT_ADOPT || kind == Header.INPUT_ADOPT_RUNNING || kind == Header.INPUT_SETTLE;
        if (handsOver) {
            buffer.setPermit(task.permit);
        }
        if (handle == null) {
            handle = buffer.handle();
        }
        int status = Native.backend().breaker_task_drive(handle.address, buffer.inputAddress(), buffer.outputAddress());
        // No method may be called until the fields agree with the core.
        listed = status == Header.OK;
        if (listed) {
            buffer.next = 0;
            underWay = true;
            if (handsOver) {
                task.permit = null;
            }
        }
        Reference.reachabilityFence(this);
        Native.check(status);
    }

    private Step finishList() {
        follow();
        Step step = Step.read(buffer, error());
        if (step.kind == Header.INSTRUCTION_PERMIT) {
            task.permit = buffer.permit();
        } else if (task.wantsReceipts && step.runs()) {
            step.receipt = buffer.permit();
        }
        underWay = !step.isLast();
        listed = false;
        giveBack();
        return step;
    }

    private void giveBack() {
        if (watched && !underWay && handle != null) {
            Notices.unwatch(handle.id);
        }
        Buffer usedBuffer = buffer;
        TaskHandle usedHandle = handle;
        buffer = null;
        handle = underWay ? handle : null;
        if (usedBuffer != null) {
            usedBuffer.giveBack(usedHandle, underWay);
        }
    }

    /** Does instructions until one that is a {@link Step}, or that lets go of the custom state. */
    private void follow() {
        while (true) {
            if (!buffer.hasNext()) {
                send(Header.INPUT_MORE);
            }
            switch (buffer.get(Layout.INSTRUCTION_KIND)) {
                case Header.INSTRUCTION_WAKE:
                    Notices.wake(buffer.id());
                    buffer.next++;
                    break;
                case Header.INSTRUCTION_EVENT:
                    deliver();
                    break;
                case Header.INSTRUCTION_MONITOR:
                    tellMonitor();
                    break;
                case Header.INSTRUCTION_MAKE_REJECTION:
                    made = rejection();
                    summary = null;
                    buffer.next++;
                    break;
                case Header.INSTRUCTION_MAKE_TIMEOUT:
                    made = new CallTimeoutException(buffer.text(Layout.INSTRUCTION_MESSAGE));
                    buffer.next++;
                    break;
                case Header.INSTRUCTION_KEEP_CAUSE:
                    breaker.cause = error();
                    buffer.next++;
                    break;
                case Header.INSTRUCTION_CANCEL:
                    task.cancelAttempt(attempt());
                    buffer.next++;
                    break;
                case Header.INSTRUCTION_HOLD_SLOT:
                    holdSlot();
                    break;
                case Header.INSTRUCTION_LOCK_STATE:
                    lockState();
                    break;
                case Header.INSTRUCTION_ASK_STATE:
                    answer(callState());
                    break;
                case Header.INSTRUCTION_TELL_STATE:
                    callState();
                    buffer.next++;
                    break;
                case Header.INSTRUCTION_UNLOCK_STATE:
                    holdsState = false;
                    buffer.next++;
                    return;
                case Header.INSTRUCTION_STORAGE:
                    doStorageJob();
                    break;
                case Header.INSTRUCTION_CONFIRM:
                    send(Header.INPUT_CONFIRM);
                    break;
                default:
                    return;
            }
        }
    }

    private int detail() {
        return buffer.get(Layout.INSTRUCTION_DETAIL);
    }

    private int attempt() {
        return buffer.get(Layout.INSTRUCTION_ATTEMPT);
    }

    private Exception error() {
        switch (buffer.get(Layout.INSTRUCTION_ERROR)) {
            case Header.ERROR_SOURCE_REPORTED:
                return task.reported;
            case Header.ERROR_SOURCE_MADE:
                return made;
            case Header.ERROR_SOURCE_STORAGE:
                return storageError != null
                        ? storageError
                        : new BreakerException(buffer.text(Layout.INSTRUCTION_MESSAGE));
            default:
                return null;
        }
    }

    private void deliver() {
        Event event = new Event(breaker.name(), command(), error(), buffer);
        if (!event.isAboutACall()) {
            Stack.requirePlenty();
        }
        buffer.next++;
        breaker.deliver(event);
    }

    private String command() {
        switch (buffer.get(Layout.INSTRUCTION_COMMAND_SOURCE)) {
            case Header.COMMAND_SOURCE_OWN:
                return new String(task.command, 0, task.command.length - 1, StandardCharsets.UTF_8);
            case Header.COMMAND_SOURCE_OTHER:
                return Objects.requireNonNullElse(buffer.text(Layout.INSTRUCTION_COMMAND), "");
            default:
                return null;
        }
    }

    private void tellMonitor() {
        int method = detail();
        double millis = buffer.value(Header.AT_MONITOR_DURATION);
        Exception error = error();
        if (method == Header.MONITOR_METHOD_LOG_OPENED || method == Header.MONITOR_METHOD_LOG_CLOSED) {
            Stack.requirePlenty();
        }
        buffer.next++;
        breaker.extensions.tellMonitor(method, millis, error);
    }

    private RejectedException rejection() {
        String message = buffer.text(Layout.INSTRUCTION_MESSAGE);
        String shown = summary;
        if (shown == null) {
            boolean same = buffer.sameText(Layout.INSTRUCTION_MESSAGE, Layout.INSTRUCTION_SUMMARY);
            shown = same ? message : buffer.text(Layout.INSTRUCTION_SUMMARY);
        }
        Duration retryAfter = buffer.duration(Header.AT_MAKE_REJECTION_RETRY_AFTER);
        return RejectedException.of(breaker, message, Native.reason(detail()), retryAfter, shown);
    }

    private void holdSlot() {
        Stack.requirePlenty();
        int slot = (int) buffer.id();
        Breaker owner = breaker;
        task.holdSlot(attempt(), () -> Control.release(owner, slot), buffer.duration(Header.AT_HOLD_SLOT_UNTIL));
        buffer.next++;
    }

    /** A monitor and not a {@code Lock}, because leaving it needs no room on the stack. */
    private void lockState() {
        Stack.requireSome();
        if (Thread.holdsLock(breaker.extensions)) {
            answer(Header.ANSWER_NO);
            return;
        }
        synchronized (breaker.extensions) {
            answer(Header.ANSWER_YES);
            holdsState = true;
            follow();
        }
    }

    private int callState() {
        int method = detail();
        Exception error = error();
        if (method == Header.STATE_METHOD_TRACK_START) {
            task.token = null;
        }
        try {
            Object said = breaker.extensions.callState(method, task.token, error);
            if (method == Header.STATE_METHOD_TRACK_START) {
                task.token = said;
            } else if (method == Header.STATE_METHOD_GET_SUMMARY) {
                summary = (String) said;
            }
            return Boolean.TRUE.equals(said) ? Header.ANSWER_YES : Header.ANSWER_NO;
        } catch (Throwable thrown) {
            Warnings.threw("the custom state", breaker.name(), thrown);
            return Header.ANSWER_FAILED;
        }
    }

    private void answer(int answer) {
        buffer.set(Layout.INPUT_ANSWER, answer);
        send(Header.INPUT_ANSWER);
    }

    private void doStorageJob() {
        Stack.requirePlenty();
        storageError = breaker.extensions.doStorageJob(detail(), (long) buffer.value(Header.AT_STORAGE_AT), buffer);
        send(Header.INPUT_STORED);
    }
}
