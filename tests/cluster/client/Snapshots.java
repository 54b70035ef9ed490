import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.fs.FsPathAndFileName;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.record.BinaryValue;
import org.apache.fluss.row.BinaryRow;
import org.apache.fluss.row.decode.RowDecoder;
import org.apache.fluss.row.encode.KvValueLayout;
import org.apache.fluss.row.encode.ValueEncoder;
import org.apache.fluss.types.DataType;
import org.rocksdb.FlushOptions;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksIterator;

/** The latest KV snapshot of a table's first bucket, read by real RocksDB. */
final class Snapshots {
    private Snapshots() {}

    /** The first two columns of each row, which must be integers. */
    static List<List<Integer>> rows(Admin admin, TableInfo info) throws Exception {
        List<List<Integer>> rows = new ArrayList<>();
        forEach(admin, info, (key, row) -> rows.add(List.of(row.getInt(0), row.getInt(1))));
        return rows;
    }

    /** Writes the rows to a new database as Fluss 1.0 stores them with a TTL, and returns its folder. */
    static String withTtlTags(Admin admin, TableInfo info) throws Exception {
        ValueEncoder encoder = ValueEncoder.forLayout(KvValueLayout.TAGGED, row -> System.currentTimeMillis());
        List<Map.Entry<byte[], byte[]>> entries = new ArrayList<>();
        forEach(admin, info, (key, row) ->
                entries.add(Map.entry(key, encoder.encodeValue(new BinaryValue((short) info.getSchemaId(), row)))));
        String folder = Files.createTempDirectory("tagged").toString();
        try (Options options = new Options().setCreateIfMissing(true);
                RocksDB database = RocksDB.open(options, folder);
                FlushOptions flush = new FlushOptions()) {
            for (Map.Entry<byte[], byte[]> entry : entries) {
                database.put(entry.getKey(), entry.getValue());
            }
            database.flush(flush);
        }
        return folder;
    }

    private static void forEach(Admin admin, TableInfo info, BiConsumer<byte[], BinaryRow> visit) throws Exception {
        long id = admin.getLatestKvSnapshots(info.getTablePath()).get().getSnapshotId(0).orElseThrow();
        Path folder = Files.createTempDirectory("snapshot");
        var snapshot = admin.getKvSnapshotMetadata(new TableBucket(info.getTableId(), 0), id).get();
        for (FsPathAndFileName file : snapshot.getSnapshotFiles()) {
            Files.copy(Path.of(file.getPath().getPath()), folder.resolve(file.getFileName()));
        }
        RowDecoder decoder = RowDecoder.create(
                info.getTableConfig().getKvFormat(), info.getRowType().getChildren().toArray(new DataType[0]));
        RocksDB.loadLibrary();
        try (RocksDB database = RocksDB.openReadOnly(folder.toString());
                RocksIterator entries = database.newIterator()) {
            for (entries.seekToFirst(); entries.isValid(); entries.next()) {
                byte[] value = entries.value();
                visit.accept(entries.key(), decoder.decode(Arrays.copyOfRange(value, Short.BYTES, value.length)));
            }
        }
    }
}
