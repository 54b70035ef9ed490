import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.util.HexFormat;
import java.util.stream.IntStream;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.metadata.ClientSchemaGetter;
import org.apache.fluss.compression.ArrowCompressionInfo;
import org.apache.fluss.memory.UnmanagedPagedOutputView;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.record.ChangeType;
import org.apache.fluss.record.FileLogProjection;
import org.apache.fluss.record.LogRecordBatchStatisticsCollector;
import org.apache.fluss.record.MemoryLogRecordsArrowBuilder;
import org.apache.fluss.record.ProjectionPushdownCache;
import org.apache.fluss.record.bytesview.BytesView;
import org.apache.fluss.row.arrow.ArrowWriterPool;
import org.apache.fluss.shaded.arrow.org.apache.arrow.memory.RootAllocator;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.netty4.io.netty.buffer.ByteBufUtil;
import org.apache.fluss.types.RowType;

/** Log batches as a Fluss 1.0 server stores and sends them, made by 1.0's own classes. */
final class Batches {
    private Batches() {}

    /** In hex, a batch of inserts at offset 0, with statistics, and projected if a projection is given. */
    static String withStatistics(Admin admin, TableInfo info, JsonNode request) throws Exception {
        RowType type = info.getRowType();
        ArrowCompressionInfo compression = ArrowCompressionInfo.DEFAULT_COMPRESSION;
        MemoryLogRecordsArrowBuilder builder = MemoryLogRecordsArrowBuilder.builder(
                0,
                (byte) request.get("version").asInt(),
                info.getSchemaId(),
                new ArrowWriterPool(new RootAllocator()).getOrCreateWriter(0, info.getSchemaId(), 1 << 20, type, compression),
                new UnmanagedPagedOutputView(1 << 16),
                new LogRecordBatchStatisticsCollector(type, IntStream.range(0, type.getFieldCount()).toArray()));
        for (JsonNode row : request.get("rows")) {
            builder.append(ChangeType.INSERT, Values.row(row, type));
        }
        builder.close();
        byte[] batch = bytes(builder.build());

        int[] columns = Commands.strings(request.get("projection")).stream().mapToInt(Integer::parseInt).toArray();
        if (columns.length > 0) {
            FileLogProjection projection = new FileLogProjection(new ProjectionPushdownCache());
            var schemas = new ClientSchemaGetter(info.getTablePath(), info.getSchemaInfo(), admin);
            projection.setCurrentProjection(info.getTableId(), schemas, compression, columns);
            try (FileChannel file = FileChannel.open(Files.write(Files.createTempFile("batch", ".log"), batch))) {
                batch = bytes(projection.project(file, 0, batch.length, 1 << 20).getBytesView());
            }
        }
        return HexFormat.of().formatHex(batch);
    }

    private static byte[] bytes(BytesView view) {
        return ByteBufUtil.getBytes(view.getByteBuf());
    }
}
