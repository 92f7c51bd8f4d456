package libbreaker;

/** Logs what the user's code throws where no caller could be given it. */
final class Warnings {
    private Warnings() {}

    /** Near the end of the stack a logger could break for good, and an overflow is the call's and not that code's. */
    static void threw(String culprit, String owner, Throwable error) {
        if (Stack.hasPlenty()) {
            System.getLogger("libbreaker").log(System.Logger.Level.WARNING, culprit + " of " + owner + " threw", error);
        } else if (error instanceof StackOverflowError) {
            throw (StackOverflowError) error;
        }
    }
}
