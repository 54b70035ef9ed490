import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.batch.BatchScanner;
import org.apache.fluss.client.table.scanner.batch.KvSnapshotAndLogBatchScanner;
import org.apache.fluss.client.table.scanner.batch.LakeSnapshotAndLogSplitScanner;
import org.apache.fluss.client.table.scanner.log.LogScannerImpl;
import org.apache.fluss.lake.source.LakeSource;
import org.apache.fluss.lake.source.LakeSplit;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.row.BinaryString;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.row.InternalArray;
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
                .action("shrink", r -> Heap.shrink())
                .query("java", r -> new Peer(client, r).read())
                .query("java_arrow", r -> new Peer(client, r).readArrow())
                .query("java_lookup", r -> new Peer(client, r).lookUp())
                .serve();
    }

    private static Generator generator(Client client, JsonNode request) {
        return new Generator(client.connection.getTable(Client.path(request)), request);
    }

    /** A bucket's part of the log, and the KV snapshot under it or -1. */
    private record Span(TableBucket bucket, long start, long stop, long kvSnapshot) {}

    private final Client client;
    private final Table table;
    private final List<Span> spans = new ArrayList<>();
    private final boolean verifies;
    private final int[] columns;
    private final DataTypeRoot[] types;
    private final long[] sums;
    private final long limit;
    /** The position in a row of the column that must lie from {@code low} to {@code high}, or -1. */
    private final int filtered;
    private final long low;
    private final long high;
    private long rows;

    private Peer(Client client, JsonNode request) {
        this.client = client;
        table = client.connection.getTable(Client.path(request));
        for (JsonNode span : request.get("spans")) {
            Long partition = span.get("partition").isNull() ? null : span.get("partition").asLong();
            TableBucket bucket = new TableBucket(table.getTableInfo().getTableId(), partition, span.get("bucket").asInt());
            spans.add(new Span(bucket, span.get("start").asLong(), span.get("stop").asLong(), span.get("kv_snapshot").asLong(-1)));
        }
        verifies = request.get("verify").asBoolean();
        RowType type = table.getTableInfo().getRowType();
        List<String> names = Commands.strings(request.get("columns"));
        columns = names.stream().mapToInt(type::getFieldIndex).toArray();
        types = Arrays.stream(columns).mapToObj(type::getTypeAt).map(DataType::getTypeRoot).toArray(DataTypeRoot[]::new);
        sums = new long[columns.length];
        limit = request.path("limit").asLong(Long.MAX_VALUE);
        filtered = names.indexOf(request.path("between").path(0).asText());
        low = request.path("between").path(1).asLong();
        high = request.path("between").path(2).asLong();
    }

    private Map<String, Object> read() throws Exception {
        boolean readsAll = columns.length == table.getTableInfo().getRowType().getFieldCount();
        int[] projection = readsAll ? null : columns.length == 0 ? new int[] {0} : columns;
        Span first = spans.get(0);
        if (table.getTableInfo().hasPrimaryKey() && first.kvSnapshot < 0) {
            return readLakeAndLog(projection);
        }
        long began = System.nanoTime();
        if (first.kvSnapshot >= 0) {
            drain(new KvSnapshotAndLogBatchScanner(table, first.bucket, first.kvSnapshot, first.start, first.stop, projection));
            return result(began);
        }
        try (var scanner = table.newScan().project(projection).createLogScanner()) {
            Tiering.readLog(scanner, first.bucket, first.start, first.stop, record -> touch(record.getRow()));
            return result(began);
        }
    }

    /** Its planning is not timed. */
    private Map<String, Object> readLakeAndLog(int[] projection) throws Exception {
        var path = table.getTableInfo().getTablePath();
        long snapshot = client.admin.getReadableLakeSnapshot(path).get().getSnapshotId();
        LakeSource<LakeSplit> source = lakeSource(client.tiering.storage.createLakeSource(path));
        Map<String, List<LakeSplit>> splits = source.createPlanner(() -> snapshot).plan().stream()
                .collect(Collectors.groupingBy(split -> String.join("$", split.partition()) + "/" + split.bucket()));
        Map<Long, String> partitions = new HashMap<>();
        if (table.getTableInfo().isPartitioned()) {
            client.admin.listPartitionInfos(path).get().forEach(one -> partitions.put(one.getPartitionId(), one.getPartitionName()));
        }
        long began = System.nanoTime();
        for (Span span : spans) {
            var own = splits.get(partitions.getOrDefault(span.bucket.getPartitionId(), "") + "/" + span.bucket.getBucket());
            drain(new LakeSnapshotAndLogSplitScanner(table, source, own, span.bucket, span.start, span.stop, projection));
        }
        return result(began);
    }

    private void drain(BatchScanner opened) throws Exception {
        try (var scanner = opened) {
            for (CloseableIterator<InternalRow> batch; rows < limit && (batch = scanner.pollBatch(POLL)) != null; batch.close()) {
                while (rows < limit && batch.hasNext()) {
                    touch(batch.next());
                }
            }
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
            scanner.subscribe(0, spans.get(0).start);
            while (rows < spans.get(0).stop - spans.get(0).start) {
                try (var batches = scanner.pollRecordBatch(POLL)) {
                    rows += batches.count();
                }
            }
            Map<String, Object> result = result(began);
            result.remove("sums");
            return result;
        }
    }

    /** The server's own index gives the key's latest row. Doris never asks so, since no offset can be pinned. */
    private Map<String, Object> lookUp() throws Exception {
        long began = System.nanoTime();
        table.newLookup().createLookuper().lookup(GenericRow.of(low)).get().getRowList().forEach(this::touch);
        return result(began);
    }

    /** Reads each cell and copies none. */
    private void touch(InternalRow row) {
        if (filtered >= 0 && (row.getLong(filtered) < low || row.getLong(filtered) > high)) {
            return;
        }
        rows++;
        for (int i = 0; i < types.length; i++) {
            sums[i] += row.isNullAt(i) ? 0 : switch (types[i]) {
                case BIGINT -> row.getLong(i);
                case DOUBLE -> Double.doubleToRawLongBits(row.getDouble(i));
                case DECIMAL -> row.getDecimal(i, 18, 2).toUnscaledLong();
                case ARRAY -> sum(row.getArray(i));
                case ROW -> sum(row.getRow(i, 2));
                default -> sum(row.getString(i));
            };
        }
    }

    private static long sum(InternalArray numbers) {
        return IntStream.range(0, numbers.size()).mapToLong(numbers::getLong).sum();
    }

    private long sum(InternalRow numberAndText) {
        return numberAndText.getLong(0) + sum(numberAndText.getString(1));
    }

    private long sum(BinaryString text) {
        if (!verifies) {
            return text.getSizeInBytes();
        }
        long sum = 0;
        for (byte value : text.toBytes()) {
            sum += value & 0xff;
        }
        return sum;
    }

    private Map<String, Object> result(long began) {
        return new HashMap<>(Map.of("ms", (System.nanoTime() - began) / 1e6, "rows", rows, "sums", sums));
    }
}
