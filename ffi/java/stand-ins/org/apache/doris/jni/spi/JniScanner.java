package org.apache.doris.jni.spi;

import java.io.IOException;
import java.util.Map;
import org.apache.doris.jni.spi.vec.ColumnType;
import org.apache.doris.jni.spi.vec.VectorTable;

public abstract class JniScanner {
    protected VectorTable vectorTable;
    protected String[] fields;
    protected ColumnType[] types;
    protected int batchSize;
    protected long appendDataTime;
    protected long createVectorTableTime;

    protected abstract void openInternal() throws IOException;

    protected abstract int getNext() throws IOException;

    protected abstract void closeInternal() throws IOException;

    protected Map<String, String> collectStatistics() {
        return Map.of();
    }

    protected void initTableInfo(ColumnType[] columnTypes, String[] names, int rows) {
        types = columnTypes;
        fields = names;
        setBatchSize(rows);
    }

    protected int getBatchSize() {
        return batchSize;
    }

    public final void open() throws IOException {
        openInternal();
    }

    public final void setBatchSize(int rows) {
        batchSize = rows;
    }

    /** Some releases keep the table after anything but an IOException, and so does this. */
    public final long getNextBatchMeta() throws IOException {
        vectorTable = vectorTable != null ? vectorTable : VectorTable.createWritableTable(types, fields, batchSize);
        try {
            int rows = getNext();
            if (rows > 0) {
                assert rows == vectorTable.getNumRows();
                return vectorTable.getMetaAddress();
            }
        } catch (IOException failure) {
            releaseTable();
            throw failure;
        }
        releaseTable();
        return 0;
    }

    public final void releaseColumn(int column) {
        vectorTable.releaseColumn(column);
    }

    public final void releaseTable() {
        VectorTable released = vectorTable;
        vectorTable = null;
        if (released != null) {
            released.close();
        }
    }

    public final long getAppendDataTime() {
        return appendDataTime;
    }

    public final long getCreateVectorTableTime() {
        return createVectorTableTime;
    }

    public final Map<String, String> getStatistics() {
        return collectStatistics();
    }

    public final void close() throws IOException {
        closeInternal();
    }
}
