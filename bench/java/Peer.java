import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.batch.BatchScanner;
import org.apache.fluss.client.table.scanner.batch.KvSnapshotAndLogBatchScanner;
import org.apache.fluss.client.table.scanner.batch.LakeSnapshotAndLogSplitScanner;
import org.apache.fluss.client.table.scanner.log.LogScannerImpl;
import org.apache.fluss.lake.source.LakeSource;
import org.apache.fluss.lake.source.LakeSplit;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.row.InternalRow;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.types.DataType;
import org.apache.fluss.types.DataTypeRoot;
import org.apache.fluss.types.RowType;
import org.apache.fluss.utils.CloseableIterator;

/** Writes the benchmark's tables, and reads them with Fluss's Java client as Doris does. */
public final class Peer {
    private static final Duration POLL = Duration.ofSeconds(1);

    public static void main(String[] args) throws Exception {
        Client client = new Client();
        client.commands()
                .action("append_rows", r -> generator(client, r).append(r.get("rows").asInt(), r.get("batch").asInt()))
                .action("insert_keys", r -> generator(client, r).insert(r.get("keys").asInt()))
                .action("change_keys", r -> generator(client, r).change(r.get("keys").asInt(), r.get("changes").asInt()))
                .query("java", r -> new Peer(client, r).read())
                .query("java_arrow", r -> new Peer(client, r).readArrow())
                .serve();
    }

    private static Generator generator(Client client, JsonNode request) {
        return new Generator(client.connection.getTable(Client.path(request)), request);
    }

    private final Client client;
    private final Table table;
    private final TableBucket bucket;
    private final long start;
    private final long stop;
    private final long kvSnapshot;
    private final boolean verifies;
    private final int[] columns;
    private final DataTypeRoot[] types;
    private final long[] sums;
    private long rows;

    private Peer(Client client, JsonNode request) {
        this.client = client;
        table = client.connection.getTable(Client.path(request));
        bucket = new TableBucket(table.getTableInfo().getTableId(), 0);
        start = request.get("start").asLong();
        stop = request.get("stop").asLong();
        kvSnapshot = request.get("kv_snapshot").asLong(-1);
        verifies = request.get("verify").asBoolean();
        RowType type = table.getTableInfo().getRowType();
        columns = Commands.strings(request.get("columns")).stream().mapToInt(type::getFieldIndex).toArray();
        types = Arrays.stream(columns).mapToObj(type::getTypeAt).map(DataType::getTypeRoot).toArray(DataTypeRoot[]::new);
        sums = new long[columns.length];
    }

    private Map<String, Object> read() throws Exception {
        boolean readsAll = columns.length == table.getTableInfo().getRowType().getFieldCount();
        int[] projection = readsAll ? null : columns.length == 0 ? new int[] {0} : columns;
        if (kvSnapshot >= 0) {
            return drain(() -> new KvSnapshotAndLogBatchScanner(table, bucket, kvSnapshot, start, stop, projection));
        }
        if (table.getTableInfo().hasPrimaryKey()) {
            return readLakeAndLog(projection);
        }
        long began = System.nanoTime();
        try (var scanner = table.newScan().project(projection).createLogScanner()) {
            Tiering.readLog(scanner, bucket, start, stop, record -> touch(record.getRow()));
            return result(began);
        }
    }

    private Map<String, Object> readLakeAndLog(int[] projection) throws Exception {
        var path = table.getTableInfo().getTablePath();
        long snapshot = client.admin.getReadableLakeSnapshot(path).get().getSnapshotId();
        LakeSource<LakeSplit> source = lakeSource(client.tiering.storage.createLakeSource(path));
        List<LakeSplit> splits = source.createPlanner(() -> snapshot).plan();
        return drain(() -> new LakeSnapshotAndLogSplitScanner(table, source, splits, bucket, start, stop, projection));
    }

    private Map<String, Object> drain(Supplier<BatchScanner> open) throws Exception {
        long began = System.nanoTime();
        try (var scanner = open.get()) {
            for (CloseableIterator<InternalRow> batch; (batch = scanner.pollBatch(POLL)) != null; batch.close()) {
                batch.forEachRemaining(this::touch);
            }
            return result(began);
        }
    }

    @SuppressWarnings("unchecked")
    private static LakeSource<LakeSplit> lakeSource(LakeSource<?> source) {
        return (LakeSource<LakeSplit>) source;
    }

    /** An internal call that skips the copy into rows. Only its row count is checked. */
    private Map<String, Object> readArrow() throws Exception {
        long began = System.nanoTime();
        try (var scanner = (LogScannerImpl) table.newScan().createLogScanner()) {
            scanner.subscribe(0, start);
            while (rows < stop - start) {
                try (var batches = scanner.pollRecordBatch(POLL)) {
                    rows += batches.count();
                }
            }
            Map<String, Object> result = result(began);
            result.remove("sums");
            return result;
        }
    }

    /** Reads each cell and copies none. */
    private void touch(InternalRow row) {
        rows++;
        for (int i = 0; i < types.length; i++) {
            sums[i] += switch (types[i]) {
                case BIGINT -> row.getLong(i);
                case DOUBLE -> Double.doubleToRawLongBits(row.getDouble(i));
                default -> verifies ? sum(row.getString(i).toBytes()) : row.getString(i).getSizeInBytes();
            };
        }
    }

    private static long sum(byte[] bytes) {
        long sum = 0;
        for (byte value : bytes) {
            sum += value & 0xff;
        }
        return sum;
    }

    private Map<String, Object> result(long began) {
        return new HashMap<>(Map.of("ms", (System.nanoTime() - began) / 1e6, "rows", rows, "sums", sums));
    }
}
