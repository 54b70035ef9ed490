import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import laketail.Host;
import laketail.Scanner;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BaseFixedWidthVector;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.ListVector;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Runs one timed read through the Java API or the Doris plugin for each request. */
public final class Doors {
    private static final int BATCH_ROWS = 8192;
    /** A scanner's JVM has long since compiled the code that runs for each batch. A new one takes 20 times this. */
    private static final long WARM_UP_NANOS = 200_000_000;
    private static final String SERVERS = "fluss.client.bootstrap.servers";

    private interface Door {
        void read(List<Map<String, String>> ranges, int batchRows, Tally tally) throws IOException;
    }

    private final BufferAllocator allocator = new RootAllocator();
    private Host host;
    private Backend backend;
    private int clusterSpellings = 1;
    private long batches;

    public static void main(String[] args) throws Exception {
        Doors doors = new Doors();
        new Commands()
                .query("laketail_java", doors::api)
                .query("laketail_plugin", doors::plugin)
                .action("shrink", request -> Heap.shrink())
                .serve();
    }

    private Object api(JsonNode request) throws IOException {
        if (host != null && !request.get("warm").asBoolean()) {
            host.close();
            host = null;
        }
        host = host == null ? new Host() : host;
        List<Map<String, String>> given = ranges(request);
        return timed(request, given, (ranges, batchRows, tally) -> {
            try (Scanner scanner = new Scanner(host, allocator, Map.of())) {
                scanner.setBatchRows(batchRows);
                boolean plans = ranges == given && request.get("plans").asBoolean();
                String uri = request.get("uri").asText();
                for (var range : plans ? host.plan(uri, request.get("sql").asText(), Map.of()).ranges() : ranges) {
                    scanner.open(range);
                    for (VectorSchemaRoot batch; (batch = scanner.next()) != null; batch.close()) {
                        tally.add(batch);
                    }
                }
            }
        });
    }

    /** The plugin has one host for good. A cluster whose address is listed once more shares nothing with the last. */
    private Object plugin(JsonNode request) throws IOException {
        backend = backend == null ? new Backend(Path.of(request.get("plugin").asText())) : backend;
        int copies = request.get("warm").asBoolean() ? 1 : ++clusterSpellings;
        List<String> types = Commands.strings(request.get("doris_types"));
        List<Map<String, String>> planned = ranges(request);
        for (Map<String, String> range : planned) {
            range.computeIfPresent(SERVERS, (key, one) -> String.join(",", Collections.nCopies(copies, one)));
            range.put("columns_types", String.join("#", types));
        }
        return timed(request, planned, (ranges, batchRows, tally) -> {
            for (Map<String, String> range : ranges) {
                backend.scan(range, types.size(), () -> batchRows, meta -> tally.add(new MetaArray(meta), types));
            }
        });
    }

    private static List<Map<String, String>> ranges(JsonNode request) {
        List<Map<String, String>> ranges = new ArrayList<>();
        request.get("ranges").forEach(range -> ranges.add(Commands.stringMap(range)));
        return ranges;
    }

    /** Reads once the host has a connection, as the other readers do. */
    private Object timed(JsonNode request, List<Map<String, String>> ranges, Door door) throws IOException {
        boolean verifies = request.get("verify").asBoolean();
        long until = System.nanoTime() + (batches == 0 ? 20 : 1) * WARM_UP_NANOS;
        while (request.path("warms_up").asBoolean() && System.nanoTime() < until) {
            door.read(ranges.subList(ranges.size() - 1, ranges.size()), 128, new Tally(null));
        }
        Map<String, String> record = new HashMap<>(ranges.get(0));
        record.putAll(Commands.stringMap(request.get("connects_by")));
        record.put(SERVERS, ranges.get(ranges.size() - 1).get(SERVERS));
        door.read(List.of(record), BATCH_ROWS, new Tally(null));

        Tally tally = new Tally(verifies ? new long[request.get("columns").size()] : null);
        long began = System.nanoTime();
        door.read(ranges, BATCH_ROWS, tally);
        double ms = (System.nanoTime() - began) / 1e6;
        return verifies ? Map.of("rows", tally.rows, "sums", tally.sums) : Map.of("ms", ms, "rows", tally.rows);
    }

    /** Unless {@code sums} is null, sums each column: its 8-byte values, and the bytes of its strings. */
    private final class Tally {
        private final long[] sums;
        private long rows;

        Tally(long[] sums) {
            this.sums = sums;
        }

        private int columnsToSum(int batchRows) {
            batches++;
            rows += batchRows;
            return sums == null ? 0 : sums.length;
        }

        void add(VectorSchemaRoot batch) {
            for (int column = 0, columns = columnsToSum(batch.getRowCount()); column < columns; column++) {
                for (int row = 0; row < batch.getRowCount(); row++) {
                    sums[column] += sum(batch.getVector(column), row);
                }
            }
        }

        void add(MetaArray meta, List<String> types) {
            for (int column = 0, columns = columnsToSum(meta.rows); column < columns; column++) {
                sums[column] += sum(meta, types.get(column), meta.rows);
            }
        }
    }

    private static long sum(FieldVector vector, int row) {
        if (vector.isNull(row)) {
            return 0;
        } else if (vector instanceof VarCharVector texts) {
            return sum(ByteBuffer.wrap(texts.get(row)));
        } else if (vector instanceof BaseFixedWidthVector numbers) {
            return numbers.getDataBuffer().getLong((long) numbers.getTypeWidth() * row);
        } else if (vector instanceof ListVector lists) {
            IntStream items = IntStream.range(lists.getElementStartIndex(row), lists.getElementEndIndex(row));
            return items.mapToLong(item -> sum(lists.getDataVector(), item)).sum();
        }
        return vector.getChildrenFromFields().stream().mapToLong(field -> sum(field, row)).sum();
    }

    private static long sum(MetaArray meta, String type, int rows) {
        ByteBuffer nulls = meta.next(rows);
        if (type.equals("string")) {
            return sum(meta.next(MetaArray.lastOffset(meta.nextOffsets(rows, 4), 4)));
        } else if (type.startsWith("array")) {
            return sum(meta, "bigint", MetaArray.lastOffset(meta.nextOffsets(rows, 8), 8));
        } else if (type.startsWith("struct")) {
            return sum(meta, "bigint", rows) + sum(meta, "string", rows);
        }
        ByteBuffer words = meta.next(8L * rows);
        return IntStream.range(0, rows).filter(row -> nulls.get(row) == 0).mapToLong(row -> words.getLong(8 * row)).sum();
    }

    private static long sum(ByteBuffer bytes) {
        long sum = 0;
        while (bytes.hasRemaining()) {
            sum += bytes.get() & 0xff;
        }
        return sum;
    }
}
