package laketail;

import java.util.Arrays;
import java.util.Map;
import java.util.OptionalLong;
import laketail.internal.Handle;
import laketail.internal.Native;
import laketail.internal.NativeLibrary;
import laketail.internal.Pairs;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;

/**
 * What all scans of a process share: settings, I/O threads, connections and replayed tails. Any threads may use it
 * at once. It logs to the {@link System.Logger} named {@code laketail}.
 */
public final class Host implements AutoCloseable {
    final Handle handle;

    /** A host with the settings of {@code laketail.toml}. */
    public Host() throws LaketailException {
        this(Map.of());
    }

    /** {@code settings} have the names and values of {@code laketail.toml}, and outrank that file. */
    public Host(Map<String, String> settings) throws LaketailException {
        String home = NativeLibrary.load().toString();
        handle = new Handle(Native.newHost(home, Pairs.of(settings)));
    }

    /**
     * Plans {@code sql} on the cluster {@code uri}, which is {@code fluss://host:port[,host:port]}. {@code options}
     * have the names of Doris's catalog properties.
     */
    public Plan plan(String uri, String sql, Map<String, String> options) throws LaketailException {
        try (BufferAllocator allocator = new RootAllocator(); ArrowSchema schema = ArrowSchema.allocateNew(allocator)) {
            String[][] maps = handle.call(id -> Native.plan(id, uri, sql, Pairs.of(options), schema.memoryAddress()));
            Map<String, String> about = Pairs.toMap(maps[0]);
            String limit = about.get("limit");
            return new Plan(
                    Data.importSchema(allocator, schema, null),
                    Arrays.stream(maps).skip(1).map(Pairs::toMap).toList(),
                    limit == null ? OptionalLong.empty() : OptionalLong.of(Long.parseLong(limit)),
                    Boolean.parseBoolean(about.get("is_count")),
                    about.get("explanation"));
        }
    }

    /**
     * Plans {@code sql} as {@link #plan} does, and reads it as one result on {@code threads} threads. With 1, the ranges
     * are read in order on the thread that takes the batches. Batches are accounted to {@code allocator}.
     */
    public Rows query(String uri, String sql, Map<String, String> options, int threads, BufferAllocator allocator)
            throws LaketailException {
        try (ArrowSchema schema = ArrowSchema.allocateNew(allocator)) {
            long address = schema.memoryAddress();
            Handle rows = new Handle(handle.call(id -> Native.query(id, uri, sql, Pairs.of(options), threads, address)));
            return new Rows(rows, Data.importSchema(allocator, schema, null), allocator);
        }
    }

    /** Scanners and batches made with this host stay valid. Closing again does nothing. */
    @Override
    public void close() {
        handle.close();
    }
}
