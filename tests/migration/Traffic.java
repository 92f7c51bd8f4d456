import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;

/** Seeded calls to a dependency whose health changes in spells. Times are milliseconds. */
final class Traffic {
    enum Outcome { SUCCESS, FAILURE, BAD_VALUE, IGNORED, UNRECORDED }

    record Call(int number, long start, long duration, Outcome outcome) {}

    /** The start or the end of a call. */
    record Step(long time, boolean starts, Call call) {}

    private static final int[] FAILING_PERCENT = {0, 10, 40, 60, 100};

    private Traffic() {}

    /** Half an hour at 10 calls a second, each of up to 400 ms, in spells of 1 to 5 minutes. */
    static List<Step> steady(Random random) {
        return steps(random, 18_000, 100, 400, 60_000, List.of());
    }

    /** A short run, with calls that may or may not overlap, and now and then one of the {@code rare} outcomes. */
    static List<Step> varied(Random random, List<Outcome> rare) {
        int[] longest = {0, 40, 400, 3000};
        return steps(random, 500, 100, longest[random.nextInt(longest.length)], 2000, rare);
    }

    private static List<Step> steps(Random random, int calls, int gap, int longest, int spell, List<Outcome> rare) {
        List<Step> steps = new ArrayList<>();
        long now = 0;
        long spellEnds = 0;
        int failing = 0;
        for (int number = 0; number < calls; number++) {
            now += random.nextInt(2 * gap + 1);
            if (now >= spellEnds) {
                spellEnds = now + random.nextInt(spell, 5 * spell);
                failing = FAILING_PERCENT[random.nextInt(FAILING_PERCENT.length)];
            }
            Outcome outcome = random.nextInt(100) < failing ? Outcome.FAILURE : Outcome.SUCCESS;
            if (!rare.isEmpty() && random.nextInt(25) == 0) {
                outcome = rare.get(random.nextInt(rare.size()));
            }
            Call call = new Call(number, now, random.nextInt(longest + 1), outcome);
            steps.add(new Step(now, true, call));
            steps.add(new Step(now + call.duration(), false, call));
        }
        steps.sort(Comparator.comparingLong(Step::time));
        return steps;
    }
}
