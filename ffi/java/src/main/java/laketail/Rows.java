package laketail;

import laketail.internal.Handle;
import laketail.internal.Native;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Schema;

/** The result of {@link Host#query}, with the statement's count and limit applied. */
public final class Rows implements AutoCloseable {
    private final Handle handle;
    private final Schema schema;
    private final BufferAllocator allocator;

    Rows(Handle handle, Schema schema, BufferAllocator allocator) {
        this.handle = handle;
        this.schema = schema;
        this.allocator = allocator;
    }

    /** The schema of every batch. */
    public Schema schema() {
        return schema;
    }

    /**
     * The next batch, which is never empty, or null at the end. The caller closes it, and may keep it after the result
     * is closed. An exception closes the result.
     */
    public synchronized VectorSchemaRoot next() throws LaketailException {
        try (ExportedColumns columns = new ExportedColumns(allocator, schema)) {
            int count = schema.getFields().size();
            int rows = handle.call(id -> Native.nextOfRows(id, columns.address(), count, allocator.getHeadroom()));
            return rows == 0 ? null : columns.toBatch(rows);
        } catch (LaketailException | RuntimeException | Error failure) {
            // The result must not go on without a batch that was lost.
            close();
            throw failure;
        }
    }

    /** Stops the reading, also while another thread is in {@link #next}. Closing again does nothing. */
    @Override
    public void close() {
        handle.close();
    }
}
