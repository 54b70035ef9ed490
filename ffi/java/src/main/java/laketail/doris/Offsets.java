package laketail.doris;

import java.time.DateTimeException;
import java.time.Instant;
import java.time.ZoneId;
import java.time.zone.ZoneOffsetTransition;
import java.time.zone.ZoneRules;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;
import laketail.LaketailException;

/**
 * A time zone's offsets from UTC in seconds, by the JVM's rules, which Doris's own scanner uses too.
 *
 * @param changes in turn, a second since 1970 and the offset from then on
 */
record Offsets(int first, long[] changes) {
    /** The library works out later years from the 400 before this. */
    private static final Instant END = Instant.parse("2500-01-01T00:00:00Z");
    private static final Map<String, String> DORIS_NAMES = Map.of("CST", "Asia/Shanghai", "PRC", "Asia/Shanghai");
    private static final Map<ZoneId, Offsets> KNOWN = new ConcurrentHashMap<>();

    /** Without a name, the JVM's own zone. */
    static Offsets of(String name) throws LaketailException {
        try {
            ZoneId zone = name == null || name.isBlank()
                    ? ZoneId.systemDefault()
                    : ZoneId.of(DORIS_NAMES.getOrDefault(name, name), ZoneId.SHORT_IDS);
            return KNOWN.computeIfAbsent(zone, unknown -> listed(unknown.getRules()));
        } catch (DateTimeException cause) {
            throw new LaketailException.InvalidInput("`time_zone` is `" + name + "`: " + cause.getMessage());
        }
    }

    private static Offsets listed(ZoneRules rules) {
        Instant start = Instant.parse("-9999-01-01T00:00:00Z");
        LongStream.Builder changes = LongStream.builder();
        ZoneOffsetTransition change = rules.nextTransition(start);
        while (change != null && change.getInstant().isBefore(END)) {
            changes.add(change.toEpochSecond()).add(change.getOffsetAfter().getTotalSeconds());
            change = rules.nextTransition(change.getInstant());
        }
        return new Offsets(rules.getOffset(start).getTotalSeconds(), changes.build().toArray());
    }
}
