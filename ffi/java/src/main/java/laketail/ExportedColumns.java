package laketail;

import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** One ArrowArray of the C data interface for each column of a batch. Closing releases those not imported. */
final class ExportedColumns implements AutoCloseable {
    private static final long ARRAY_BYTES = 80;
    private static final long RELEASE_CALLBACK = 64;

    private final BufferAllocator allocator;
    private final Schema schema;
    private final ArrowBuf arrays;

    ExportedColumns(BufferAllocator allocator, Schema schema) {
        this.allocator = allocator;
        this.schema = schema;
        arrays = allocator.buffer(ARRAY_BYTES * schema.getFields().size());
        arrays.setZero(0, arrays.capacity());
    }

    long address() {
        return arrays.memoryAddress();
    }

    VectorSchemaRoot toBatch(int rows) {
        List<FieldVector> vectors = new ArrayList<>(schema.getFields().size());
        try {
            for (Field field : schema.getFields()) {
                ArrowArray array = ArrowArray.wrap(address() + ARRAY_BYTES * vectors.size());
                FieldVector vector = field.createVector(allocator);
                vectors.add(vector);
                Data.importIntoVector(allocator, array, vector, null);
            }
            return new VectorSchemaRoot(schema, vectors, rows);
        } catch (RuntimeException | Error failure) {
            vectors.forEach(FieldVector::close);
            throw failure;
        }
    }

    @Override
    public void close() {
        for (long start = 0; start < ARRAY_BYTES * schema.getFields().size(); start += ARRAY_BYTES) {
            if (arrays.getLong(start + RELEASE_CALLBACK) != 0) {
                ArrowArray.wrap(address() + start).release();
            }
        }
        arrays.close();
    }
}
