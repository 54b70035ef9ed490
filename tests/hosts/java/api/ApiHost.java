import java.io.ByteArrayOutputStream;
import java.nio.channels.Channels;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.logging.Handler;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import laketail.Host;
import laketail.Plan;
import laketail.Rows;
import laketail.Scanner;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;

/** Makes the Java API's calls one by one, as the tests ask. Objects go by number, and batches as Arrow streams. */
public final class ApiHost {
    private static final Logger LOGGER = Logger.getLogger("laketail");
    private static volatile Object garbage;

    private final BufferAllocator allocator = new RootAllocator();
    private final List<Object> objects = new ArrayList<>();
    private final List<String> log = new CopyOnWriteArrayList<>();
    private volatile boolean logThrows;

    public static void main(String[] args) throws Exception {
        new ApiHost().serve();
    }

    private void serve() throws Exception {
        keepLog();
        new Commands()
                .query("host", r -> keep(new Host(map(r, "settings"))))
                .query("plan", this::plan)
                .query("query", r -> keep(object(r, Host.class).query(
                        r.get("uri").asText(), r.get("sql").asText(), Map.of(), r.get("threads").asInt(), allocator)))
                .query("next_of_rows", r -> keep(object(r, Rows.class).next()))
                .query("scanner", r -> keep(new Scanner(object(r, Host.class), allocator, map(r, "properties"))))
                .action("request_schema", r -> scanner(r).requestSchema(
                        r.get("schema").isNull() ? null : Schema.fromJSON(r.get("schema").toString())))
                .action("open", r -> scanner(r).open(map(r, "range")))
                .query("open_aside", r -> aside(() -> scanner(r).open(map(r, "range"))))
                .query("next", r -> keep(scanner(r).next()))
                .query("next_aside", r -> aside(scanner(r)::next))
                .action("join", r -> object(r, FutureTask.class).get())
                .query("take", r -> stream(object(r, VectorSchemaRoot.class)))
                .action("set_batch_rows", r -> scanner(r).setBatchRows(r.get("rows").asInt()))
                .action("close_range", r -> scanner(r).closeRange())
                .action("cancel", r -> scanner(r).cancel())
                .query("counters", r -> scanner(r).counters())
                .action("close", r -> object(r, AutoCloseable.class).close())
                .action("forget", r -> objects.set(r.get("of").asInt(), null))
                .action("collect", r -> System.gc())
                .query("allocated", r -> allocator.getAllocatedMemory())
                .action("limit", r -> allocator.setLimit(r.get("bytes").asLong()))
                .query("log", r -> log)
                .action("log_throws", r -> logThrows = r.get("throws").asBoolean())
                .query("cycles", this::cycles)
                .serve();
    }

    private void keepLog() {
        LOGGER.setLevel(Level.ALL);
        LOGGER.setUseParentHandlers(false);
        LOGGER.addHandler(new Handler() {
            @Override
            public void publish(LogRecord line) {
                if (logThrows) {
                    throw new IllegalStateException("a faulty handler");
                }
                log.add(line.getLevel() + " " + line.getMessage());
            }

            @Override
            public void flush() {}

            @Override
            public void close() {}
        });
    }

    private Integer keep(Object object) {
        objects.add(object);
        return object == null ? null : objects.size() - 1;
    }

    private <T> T object(JsonNode request, Class<T> type) {
        return type.cast(objects.get(request.get("of").asInt()));
    }

    private Scanner scanner(JsonNode request) {
        return object(request, Scanner.class);
    }

    /** A JSON null stays null. */
    private static Map<String, String> map(JsonNode request, String name) {
        Map<String, String> map = Commands.stringMap(request.get(name));
        map.replaceAll((key, value) -> request.get(name).get(key).isNull() ? null : value);
        return map;
    }

    private Integer aside(Callable<?> call) {
        FutureTask<?> task = new FutureTask<>(call);
        Integer number = keep(task);
        new Thread(task).start();
        return number;
    }

    private Object plan(JsonNode request) throws Exception {
        Plan plan = object(request, Host.class)
                .plan(request.get("uri").textValue(), request.get("sql").textValue(), map(request, "options"));
        return Map.of(
                "schema", stream(VectorSchemaRoot.create(plan.schema(), allocator)),
                "ranges", plan.ranges(),
                "limit", plan.limit().stream().toArray(),
                "is_count", plan.isCount(),
                "explanation", plan.explanation());
    }

    private static String stream(VectorSchemaRoot batch) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (batch; ArrowStreamWriter writer = new ArrowStreamWriter(batch, null, Channels.newChannel(bytes))) {
            if (batch.getRowCount() > 0) {
                writer.writeBatch();
            }
            writer.end();
        }
        return Base64.getEncoder().encodeToString(bytes.toByteArray());
    }

    /** The sum of the first column and the bytes in use after each whole cycle, while another thread makes garbage. */
    private Object cycles(JsonNode request) throws Exception {
        Thread litterer = new Thread(() -> {
            while (!Thread.currentThread().isInterrupted()) {
                garbage = new long[4096];
            }
        });
        litterer.start();
        List<long[]> cycles = new ArrayList<>();
        try {
            while (cycles.size() < request.get("count").asInt()) {
                cycles.add(new long[] {cycle(request), Backend.mallocedBytes()});
            }
        } finally {
            litterer.interrupt();
        }
        return cycles;
    }

    private long cycle(JsonNode request) throws Exception {
        long sum = 0;
        try (Host host = new Host(map(request, "settings")); Scanner scanner = new Scanner(host, allocator, Map.of())) {
            scanner.open(map(request, "range"));
            for (VectorSchemaRoot batch; (batch = scanner.next()) != null; batch.close()) {
                for (int row = 0; row < batch.getRowCount(); row++) {
                    sum += ((BigIntVector) batch.getVector(0)).get(row);
                }
            }
        }
        return sum;
    }
}
