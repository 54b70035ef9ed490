import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** More changes than JSON could carry, by a rule that the model in {@code bulk.py} follows too. */
final class Bulk {
    private Bulk() {}

    static void change(Table table, JsonNode request) {
        long keys = request.get("keys").asLong();
        UpsertWriter writer = table.newUpsert().createWriter();
        for (long stamp = request.get("start").asLong(); stamp < request.get("stop").asLong(); stamp++) {
            String text = ((1_000_000_000 + stamp) + "").repeat(20);
            GenericRow row = GenericRow.of(stamp * 7919 % keys, stamp, BinaryString.fromString(text));
            if (stamp % 23 == 0) {
                writer.delete(row);
            } else {
                writer.upsert(row);
            }
        }
        writer.flush();
    }

    /** Rows of an id and a text of {@code length} characters, of which there are {@code distinct} different ones. */
    static void longStrings(Table table, JsonNode request) {
        boolean keyed = table.getTableInfo().hasPrimaryKey();
        UpsertWriter upserts = keyed ? table.newUpsert().createWriter() : null;
        AppendWriter appends = keyed ? null : table.newAppend().createWriter();
        for (int id = request.get("start").asInt(); id < request.get("stop").asInt(); id++) {
            String text = "%08d".formatted(id % request.get("distinct").asInt()).repeat(request.get("length").asInt() / 8);
            GenericRow row = GenericRow.of(id, BinaryString.fromString(text));
            if (keyed) {
                upserts.upsert(row);
            } else {
                appends.append(row);
            }
        }
        (keyed ? upserts : appends).flush();
    }
}
