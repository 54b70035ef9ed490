package laketail.doris;

import java.util.Arrays;
import java.util.Map;
import laketail.LaketailException;
import laketail.internal.Handle;
import laketail.internal.Native;
import laketail.internal.NativeLibrary;
import laketail.internal.Pairs;
import org.apache.doris.jni.spi.JniScanner;
import org.apache.doris.jni.spi.utils.OffHeap;
import org.apache.doris.jni.spi.vec.ColumnType;
import org.apache.doris.jni.spi.vec.VectorTable;

/**
 * Reads one range. A scanner cannot return an address, but a readable table gives back the meta array that it was
 * made from. So each batch is such a table, whose columns are placeholders that own no memory.
 */
final class FlussScanner extends JniScanner {
    private static final ColumnType PLACEHOLDER = new ColumnType("placeholder", ColumnType.Type.BIGINT);
    /** A constant flag, a null map and the data. */
    private static final int PLACEHOLDER_WORDS = 3;

    private final Map<String, String> parameters;
    private volatile Handle reader;
    private ColumnType[] placeholders;
    private String[] placeholderNames;

    FlussScanner(int batchSize, Map<String, String> parameters) {
        this.parameters = parameters;
        // Before each batch Doris makes a table of these columns, which is not used.
        initTableInfo(new ColumnType[0], new String[0], batchSize);
    }

    @Override
    protected void openInternal() throws LaketailException {
        if (VectorTable.class.desiredAssertionStatus()) {
            throw new LaketailException.Unsupported("laketail hands Doris readable tables, which it cannot release "
                    + "while Java assertions are on; add -da:" + VectorTable.class.getName()
                    + " to the BE's JVM options");
        }
        closeInternal();
        NativeLibrary.load();
        Offsets offsets = Offsets.of(parameters.get("time_zone"));
        reader = new Handle(Native.dorisOpen(Pairs.of(parameters), offsets.first(), offsets.changes()));
        placeholders = new ColumnType[reader.call(Native::dorisColumnCount)];
        placeholderNames = new String[placeholders.length];
        Arrays.fill(placeholders, PLACEHOLDER);
        Arrays.fill(placeholderNames, "");
    }

    @Override
    protected int getNext() throws LaketailException {
        releaseTable();
        Handle open = reader;
        if (open == null) {
            throw new LaketailException.InvalidInput("the scanner is not open");
        }
        long[] words = open.call(id -> Native.dorisNext(id, getBatchSize()));
        if (words == null) {
            return 0;
        }
        long bytes = (long) Long.BYTES * Math.max(words.length, 1 + PLACEHOLDER_WORDS * placeholders.length);
        long meta = OffHeap.allocateMemory(bytes);
        try {
            if (meta == 0) {
                throw new OutOfMemoryError("no memory for a batch's meta array");
            }
            // The placeholders free the addresses that they find, so they must find none.
            OffHeap.setMemory(meta, (byte) 0, bytes);
            OffHeap.putLong(null, meta, words[0]);
            vectorTable = VectorTable.createReadableTable(placeholders, placeholderNames, meta);
        } catch (RuntimeException | Error failure) {
            OffHeap.freeMemory(meta);
            closeInternal();
            throw failure;
        }
        for (int i = 1; i < words.length; i++) {
            OffHeap.putLong(null, meta + (long) Long.BYTES * i, words[i]);
        }
        return (int) words[0];
    }

    @Override
    protected Map<String, String> collectStatistics() {
        Handle open = reader;
        try {
            return open == null ? Map.of() : Pairs.toMap(open.call(Native::dorisStatistics));
        } catch (LaketailException closedMeanwhile) {
            return Map.of();
        }
    }

    @Override
    protected void closeInternal() {
        Handle open = reader;
        reader = null;
        if (open != null) {
            open.close();
        }
    }
}
