package libbreaker.micrometer;

import io.micrometer.core.instrument.Tags;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** What one meter shows, read from the core's Prometheus text so that the metrics are listed in one place. */
final class Series {
    private static final Pattern LABEL = Pattern.compile("(\\w+)=\"((?:[^\"\\\\]++|\\\\.)*+)\"");
    private static final Pattern ESCAPE = Pattern.compile("\\\\(.)");
    private static final String BOUND = ",le=\"";

    final String type;
    final String help;
    /** For a histogram, the sum. */
    double value;
    final List<Double> bounds = new ArrayList<>();
    /** The calls up to each bound. */
    final List<Long> counts = new ArrayList<>();

    private final String metric;
    private final String labels;

    private Series(String metric, String labels, String type, String help) {
        this.metric = metric;
        this.labels = labels;
        this.type = type;
        this.help = help;
    }

    /** By a key that is the same on every page. */
    static Map<String, Series> parse(String page) {
        Map<String, Series> all = new LinkedHashMap<>();
        Map<String, String> heading = new HashMap<>();
        String metric = "";
        for (String line : page.split("\n")) {
            if (line.startsWith("#")) {
                String[] words = line.split(" ", 4);
                metric = words[2];
                heading.put(words[1], words[3]);
            } else if (!line.isEmpty()) {
                int space = line.lastIndexOf(' ');
                int brace = line.indexOf('{');
                String suffix = line.substring(metric.length(), brace < 0 ? space : brace);
                int end = suffix.equals("_bucket") ? line.lastIndexOf(BOUND) : space - 1;
                String labels = brace < 0 ? "" : line.substring(brace + 1, end);
                Series fresh = new Series(metric, labels, heading.get("TYPE"), heading.get("HELP"));
                Series series = all.computeIfAbsent(metric + " " + labels, key -> fresh);
                String number = line.substring(space + 1);
                if (suffix.equals("_bucket")) {
                    String bound = line.substring(end + BOUND.length(), line.lastIndexOf('"'));
                    series.bounds.add(Double.valueOf(bound.replace("Inf", "Infinity")));
                    series.counts.add(Long.valueOf(number));
                } else if (!suffix.equals("_count")) {
                    series.value = Double.parseDouble(number);
                }
            }
        }
        return all;
    }

    /** Micrometer's form of the name. Its Prometheus registry puts back the ending of a counter or a timer. */
    String name() {
        return metric.replaceFirst(type.equals("histogram") ? "_seconds$" : "_total$", "").replace('_', '.');
    }

    Tags tags() {
        Tags tags = Tags.empty();
        for (Matcher label = LABEL.matcher(labels); label.find(); ) {
            String text = ESCAPE.matcher(label.group(2))
                    .replaceAll(escape -> escape.group(1).equals("n") ? "\n" : "$1");
            tags = tags.and(label.group(1), text);
        }
        return tags;
    }
}
