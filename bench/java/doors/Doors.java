import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import laketail.Host;
import laketail.Scanner;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Runs one timed read through the Java API or the Doris plugin for each request. */
public final class Doors {
    private static final int BATCH_ROWS = 8192;
    /** A scanner's JVM has long since compiled the code that runs for each batch. Either count gets it there. */
    private static final int WARM_UP_BATCHES = 40_000;
    private static final int WARM_UP_RANGES = 8000;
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
        new Commands().query("laketail_java", doors::api).query("laketail_plugin", doors::plugin).serve();
    }

    private Object api(JsonNode request) throws IOException {
        if (host != null && !request.get("warm").asBoolean()) {
            host.close();
            host = null;
        }
        host = host == null ? new Host() : host;
        return timed(request, ranges(request), (ranges, batchRows, tally) -> {
            try (Scanner scanner = new Scanner(host, allocator, Map.of())) {
                scanner.setBatchRows(batchRows);
                for (Map<String, String> range : ranges) {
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

    /** Reads once the host has a connection, as the other readers do. One record of a LOG range makes no tail. */
    private Object timed(JsonNode request, List<Map<String, String>> ranges, Door door) throws IOException {
        boolean verifies = request.get("verify").asBoolean();
        long warm = batches + WARM_UP_BATCHES;
        for (int range = 0; verifies && range < WARM_UP_RANGES && batches < warm; range++) {
            door.read(ranges.subList(ranges.size() - 1, ranges.size()), 128, new Tally(null));
        }
        Map<String, String> record = new HashMap<>(ranges.get(ranges.size() - 1));
        record.put("fluss.range_type", "LOG");
        record.put("fluss.log_stop_offset", String.valueOf(Long.parseLong(record.get("fluss.log_start_offset")) + 1));
        door.read(List.of(record), BATCH_ROWS, new Tally(null));

        Tally tally = new Tally(verifies ? new long[request.get("columns").size()] : null);
        long began = System.nanoTime();
        door.read(ranges, BATCH_ROWS, tally);
        double ms = (System.nanoTime() - began) / 1e6;
        return verifies ? Map.of("rows", tally.rows, "sums", tally.sums) : Map.of("ms", ms, "rows", tally.rows);
    }

    /** Unless {@code sums} is null, sums each column: its 8-byte values, or the bytes of its strings. */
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
            int count = batch.getRowCount();
            for (int column = 0, columns = columnsToSum(count); column < columns; column++) {
                FieldVector vector = batch.getVector(column);
                if (vector instanceof VarCharVector texts) {
                    int start = texts.getStartOffset(0);
                    addBytes(column, vector.getDataBuffer().nioBuffer(start, texts.getStartOffset(count) - start));
                } else {
                    addWords(column, vector.getDataBuffer().nioBuffer(0, 8 * count).order(ByteOrder.LITTLE_ENDIAN));
                }
            }
        }

        void add(MetaArray meta, List<String> types) {
            for (int column = 0, columns = columnsToSum(meta.rows); column < columns; column++) {
                meta.next(meta.rows);
                if (types.get(column).equals("string")) {
                    addBytes(column, meta.next(MetaArray.lastOffset(meta.nextOffsets(meta.rows, 4), 4)));
                } else {
                    addWords(column, meta.next(8L * meta.rows));
                }
            }
        }

        private void addBytes(int column, ByteBuffer bytes) {
            while (bytes.hasRemaining()) {
                sums[column] += bytes.get() & 0xff;
            }
        }

        private void addWords(int column, ByteBuffer words) {
            while (words.hasRemaining()) {
                sums[column] += words.getLong();
            }
        }
    }
}
