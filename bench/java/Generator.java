import java.util.List;
import java.util.SplittableRandom;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.Decimal;
import org.apache.fluss.row.GenericArray;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.types.DataField;

/** Seeded rows. A column's name, less any digits at its end, says what it holds. */
final class Generator {
    private static final int DELETES_IN_100 = 5;

    private interface Column {
        Object value(long number);
    }

    private final Table table;
    private final SplittableRandom random;
    private final Column[] columns;

    Generator(Table table, JsonNode request) {
        this.table = table;
        random = new SplittableRandom(request.get("seed").asLong());
        List<String> key = table.getTableInfo().getPrimaryKeys();
        int nullsIn100 = request.path("nulls").asInt();
        columns = table.getTableInfo().getRowType().getFields().stream().map(field -> {
            Column column = column(field, request.path("partitions").asInt(1));
            Column orNull = number -> random.nextInt(100) < nullsIn100 ? null : column.value(number);
            return nullsIn100 == 0 || key.contains(field.getName()) ? column : orNull;
        }).toArray(Column[]::new);
    }

    private Column column(DataField field, int partitions) {
        return switch (field.getName().replaceAll("\\d", "")) {
            case "id" -> switch (field.getType().getTypeRoot()) {
                case STRING -> number -> BinaryString.fromString("customer-" + sparse(number));
                case DECIMAL -> number -> Decimal.fromUnscaledLong(sparse(number), 18, 2);
                default -> Generator::sparse;
            };
            case "region" -> number -> BinaryString.fromString("region-" + sparse(number) % 40);
            case "day" -> number -> number % partitions;
            case "a" -> number -> random.nextLong(1000);
            case "b" -> number -> random.nextLong(1L << 32);
            case "c" -> number -> random.nextLong();
            case "x" -> number -> random.nextDouble();
            case "y" -> number -> random.nextInt(100_000) / 100.0;
            case "category" -> number -> BinaryString.fromString("category-" + random.nextInt(16));
            case "tags" -> number -> new GenericArray(random.longs(random.nextInt(6), 0, 1000).toArray());
            case "detail" -> number -> GenericRow.of(random.nextLong(1000), letters());
            default -> number -> letters();
        };
    }

    private static long sparse(long number) {
        return number * 1000 + new SplittableRandom(number).nextInt(1000);
    }

    private BinaryString letters() {
        byte[] letters = new byte[random.nextInt(20, 29)];
        for (int i = 0; i < letters.length; i++) {
            letters[i] = (byte) random.nextInt('a', 'z' + 1);
        }
        return BinaryString.fromBytes(letters);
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
        GenericRow row = new GenericRow(columns.length);
        for (int i = 0; i < columns.length; i++) {
            row.setField(i, columns[i].value(number));
        }
        return row;
    }
}
