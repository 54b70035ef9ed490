import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;
import org.apache.doris.jni.spi.JniScanner;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Reads ranges through the plugin, and answers with the bytes that a BE would copy. */
public final class PluginHost {
    private static Backend backend;

    public static void main(String[] args) throws Exception {
        new Commands()
                .action("load", request -> backend = new Backend(Path.of(request.get("folder").asText())))
                .query("scan", PluginHost::scan)
                .query("sum", PluginHost::sum)
                .query("out_of_order", PluginHost::outOfOrder)
                .query("native_thread", request -> Backend.scanOnNativeThread(
                        () -> backend.factory.create(1, parameters(request)), request.get("ranges").asInt()))
                .query("memory", any -> Map.of("blocks", Backend.blocksInUse(), "malloced", Backend.mallocedBytes()))
                .serve();
    }

    private static Map<String, String> parameters(JsonNode request) {
        return Commands.stringMap(request.get("parameters"));
    }

    private static Object scan(JsonNode request) throws IOException {
        JsonNode layouts = request.get("layouts");
        JsonNode sizes = request.get("batch_sizes");
        AtomicInteger turn = new AtomicInteger();
        IntSupplier inTurn = () -> sizes.get(turn.getAndIncrement() % sizes.size()).asInt();
        List<Object> batches = new ArrayList<>();
        Map<String, String> statistics = backend.scan(parameters(request), layouts.size(), inTurn, address -> {
            MetaArray meta = new MetaArray(address);
            List<Object> columns = copyAll(meta, layouts, meta.rows);
            batches.add(Map.of("rows", meta.rows, "columns", columns, "words", meta.wordsRead()));
        });
        return Map.of("batches", batches, "statistics", statistics);
    }

    private static List<Object> copyAll(MetaArray meta, JsonNode layouts, int rows) {
        List<Object> columns = new ArrayList<>();
        layouts.forEach(layout -> columns.add(copy(meta, layout, rows)));
        return columns;
    }

    private static Object copy(MetaArray meta, JsonNode layout, int rows) {
        Map<String, Object> column = new HashMap<>(Map.of("nulls", hex(meta.next(rows))));
        switch (layout.get("shape").asText()) {
            case "fixed" -> column.put("data", hex(meta.next(rows * layout.get("width").asLong())));
            case "string" -> {
                ByteBuffer offsets = meta.nextOffsets(rows, 4);
                column.put("offsets", hex(offsets));
                column.put("data", hex(meta.next(MetaArray.lastOffset(offsets, 4))));
            }
            case "varbinary" -> {
                List<String> values = new ArrayList<>();
                for (ByteBuffer entries = meta.next(16L * rows); entries.hasRemaining(); ) {
                    long length = entries.getLong();
                    long address = entries.getLong();
                    values.add(length <= 0 ? "" : hex(Backend.memory(address, length)));
                }
                column.put("values", values);
            }
            case "struct" -> column.put("children", copyAll(meta, layout.get("children"), rows));
            default -> {
                ByteBuffer offsets = meta.nextOffsets(rows, 8);
                column.put("offsets", hex(offsets));
                column.put("children", copyAll(meta, layout.get("children"), MetaArray.lastOffset(offsets, 8)));
            }
        }
        return column;
    }

    private static String hex(ByteBuffer memory) {
        byte[] bytes = new byte[memory.capacity()];
        memory.get(0, bytes);
        return HexFormat.of().formatHex(bytes);
    }

    /** Of one BIGINT column, for a range that is too long to answer with. */
    private static Object sum(JsonNode request) throws IOException {
        long[] sum = {0};
        Map<String, String> statistics = backend.scan(parameters(request), 1, () -> 4096, address -> {
            MetaArray meta = new MetaArray(address);
            meta.next(meta.rows);
            for (ByteBuffer values = meta.next(8L * meta.rows); values.hasRemaining(); ) {
                sum[0] += values.getLong();
            }
        });
        return Map.of("sum", sum[0], "statistics", statistics, "heap", Runtime.getRuntime().maxMemory());
    }

    /** What each of the named calls gives, on one scanner. */
    private static Object outOfOrder(JsonNode request) {
        JniScanner scanner = backend.factory.create(1, parameters(request));
        List<Object> outcomes = new ArrayList<>();
        for (String call : Commands.strings(request.get("calls"))) {
            try {
                switch (call) {
                    case "open" -> scanner.open();
                    case "close" -> scanner.close();
                    case "statistics" -> outcomes.add(scanner.getStatistics());
                    default -> outcomes.add(scanner.getNextBatchMeta() != 0);
                }
            } catch (IOException failure) {
                outcomes.add(failure.getClass().getSimpleName() + ": " + failure.getMessage());
            }
        }
        return outcomes;
    }
}
