import org.apache.fluss.client.table.Table;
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
}
