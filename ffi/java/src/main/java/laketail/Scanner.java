package laketail;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import laketail.internal.Handle;
import laketail.internal.Native;
import laketail.internal.Pairs;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Reads ranges of any kind, one after another, on the calling thread. Calls from several threads take turns, but
 * {@link #cancel}, {@link #counters} and {@link #close} do not wait for theirs.
 */
public final class Scanner implements AutoCloseable {
    private static final Schema NO_COLUMNS = new Schema(List.of());

    private final Handle handle;
    private final BufferAllocator allocator;
    private Schema schema = NO_COLUMNS;

    /**
     * Batches are accounted to {@code allocator}. {@code properties} apply to every range: Doris's
     * {@code fluss_properties}, and secrets.
     */
    public Scanner(Host host, BufferAllocator allocator, Map<String, String> properties) throws LaketailException {
        this.allocator = Objects.requireNonNull(allocator, "allocator");
        handle = new Handle(host.handle.call(id -> Native.newScanner(id, Pairs.of(properties))));
    }

    /**
     * Gives the batches of ranges opened from now on this schema, whose columns are matched by name. A value that does
     * not fit it is an error. Null undoes the request.
     */
    public synchronized void requestSchema(Schema wanted) throws LaketailException {
        if (wanted == null) {
            handle.run(id -> Native.requestSchema(id, 0));
            return;
        }
        try (ArrowSchema exported = ArrowSchema.allocateNew(allocator)) {
            Data.exportSchema(allocator, wanted, null, exported);
            try {
                handle.run(id -> Native.requestSchema(id, exported.memoryAddress()));
            } finally {
                exported.release();
            }
        }
    }

    /** Leaves any open range, opens {@code range}, whose keys outrank the scanner's, and returns its schema. */
    public synchronized Schema open(Map<String, String> range) throws LaketailException {
        closeRange();
        try (ArrowSchema exported = ArrowSchema.allocateNew(allocator)) {
            handle.run(id -> Native.open(id, Pairs.of(range), exported.memoryAddress()));
            schema = orCloseRange(() -> Data.importSchema(allocator, exported, null));
            return schema;
        }
    }

    /**
     * The open range's next batch, which is never empty, or null at its end. The caller closes it, and may keep it
     * after the scanner and host are closed. After an exception, this throws until another range is opened.
     */
    public synchronized VectorSchemaRoot next() throws LaketailException {
        try (ExportedColumns columns = new ExportedColumns(allocator, schema)) {
            int count = schema.getFields().size();
            int rows = handle.call(id -> Native.next(id, columns.address(), count, allocator.getHeadroom()));
            return rows == 0 ? null : orCloseRange(() -> columns.toBatch(rows));
        }
    }

    /** If Arrow fails, the range must not go on without what was lost. */
    private <T> T orCloseRange(Supplier<T> importer) throws LaketailException {
        try {
            return importer.get();
        } catch (RuntimeException | Error failure) {
            closeRange();
            throw failure;
        }
    }

    /** Sets the most rows in a batch, from the next batch on. The default is 8192. */
    public synchronized void setBatchRows(int rows) throws LaketailException {
        handle.run(id -> Native.setBatchRows(id, rows));
    }

    /** Stops reading the open range, if there is one, and frees what it holds. The scanner stays usable. */
    public synchronized void closeRange() throws LaketailException {
        handle.run(Native::closeRange);
    }

    /** Makes the current {@link #open} or {@link #next}, and every later one, throw {@code Cancelled}. */
    public void cancel() {
        handle.cancel();
    }

    /** Totals over all ranges so far, by name. */
    public Map<String, Long> counters() throws LaketailException {
        Map<String, Long> counters = new LinkedHashMap<>();
        Pairs.toMap(handle.call(Native::counters)).forEach((name, value) -> counters.put(name, Long.valueOf(value)));
        return counters;
    }

    /** Cancels a call that is running, and frees the scanner once that has returned. Closing again does nothing. */
    @Override
    public void close() {
        handle.close();
    }
}
