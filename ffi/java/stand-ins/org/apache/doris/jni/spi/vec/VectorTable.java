package org.apache.doris.jni.spi.vec;

import java.util.stream.IntStream;
import org.apache.doris.jni.spi.utils.OffHeap;

/** Of BIGINT columns only. As in Doris, a readable table frees every address that it found when it was made. */
public class VectorTable {
    private final long meta;
    private final boolean isWritable;
    private final int rows;
    /** The null map and the data of each column. */
    private final long[][] owned;

    private VectorTable(long meta, boolean isWritable, int columns) {
        this.meta = meta;
        this.isWritable = isWritable;
        rows = (int) word(0);
        owned = new long[columns][];
        for (int column = 0; column < columns; column++) {
            owned[column] = new long[] {word(2 + 3 * column), word(3 + 3 * column)};
        }
    }

    private long word(int index) {
        return OffHeap.getLong(null, meta + (long) Long.BYTES * index);
    }

    public static VectorTable createWritableTable(ColumnType[] types, String[] fields, int capacity) {
        long bytes = Long.BYTES * (1 + 3L * types.length);
        long meta = OffHeap.allocateMemory(bytes);
        OffHeap.setMemory(meta, (byte) 0, bytes);
        return new VectorTable(meta, true, types.length);
    }

    public static VectorTable createReadableTable(ColumnType[] types, String[] fields, long metaAddress) {
        return new VectorTable(metaAddress, false, types.length);
    }

    public int getNumRows() {
        return rows;
    }

    public long getMetaAddress() {
        return meta;
    }

    public void releaseColumn(int column) {
        assert isWritable;
        for (long address : owned[column]) {
            OffHeap.freeMemory(address);
        }
        owned[column] = new long[0];
    }

    public void close() {
        assert isWritable;
        IntStream.range(0, owned.length).forEach(this::releaseColumn);
        OffHeap.freeMemory(meta);
    }
}
