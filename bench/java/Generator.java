import java.util.SplittableRandom;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.types.DataTypeRoot;

/** Seeded rows: a sparse key, 3 BIGINT, 2 DOUBLE, one of 16 strings, and 20 to 28 random letters. */
final class Generator {
    private static final int DELETES_IN_100 = 5;

    private final Table table;
    private final SplittableRandom random;
    private final boolean hasTextKey;

    Generator(Table table, JsonNode request) {
        this.table = table;
        random = new SplittableRandom(request.get("seed").asLong());
        hasTextKey = table.getTableInfo().getRowType().getTypeAt(0).is(DataTypeRoot.STRING);
    }

    /** The writer fills its batches, unless {@code batchRows} ends them sooner. */
    void append(int rows, int batchRows) {
        AppendWriter writer = table.newAppend().createWriter();
        for (int n = 1; n <= rows; n++) {
            writer.append(row(n));
            if (n % batchRows == 0 || n == rows) {
                writer.flush();
            }
        }
    }

    void insert(int keys) {
        UpsertWriter writer = table.newUpsert().createWriter();
        for (int n = 0; n < keys; n++) {
            writer.upsert(row(n));
        }
        writer.flush();
    }

    /** Updates or deletes keys drawn evenly from the first {@code keys}. */
    void change(int keys, int changes) {
        UpsertWriter writer = table.newUpsert().createWriter();
        for (int n = 0; n < changes; n++) {
            GenericRow row = row(random.nextInt(keys));
            if (random.nextInt(100) < DELETES_IN_100) {
                writer.delete(row);
            } else {
                writer.upsert(row);
            }
        }
        writer.flush();
    }

    private GenericRow row(long number) {
        long key = number * 1000 + new SplittableRandom(number).nextInt(1000);
        byte[] letters = new byte[random.nextInt(20, 29)];
        for (int i = 0; i < letters.length; i++) {
            letters[i] = (byte) random.nextInt('a', 'z' + 1);
        }
        return GenericRow.of(
                hasTextKey ? BinaryString.fromString("customer-" + key) : (Object) key,
                random.nextLong(1000),
                random.nextLong(1L << 32),
                random.nextLong(),
                random.nextDouble(),
                random.nextInt(100_000) / 100.0,
                BinaryString.fromString("category-" + random.nextInt(16)),
                BinaryString.fromBytes(letters));
    }
}
