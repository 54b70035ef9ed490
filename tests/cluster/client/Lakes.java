import java.lang.reflect.Field;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.options.ConfigOption;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.node.TextNode;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.sink.BatchTableCommit;
import org.apache.paimon.table.sink.BatchTableWrite;
import org.apache.paimon.table.sink.BatchWriteBuilder;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.DeletionFile;
import org.apache.paimon.types.DataTypeJsonParser;
import org.apache.paimon.types.DataTypes;
import org.apache.paimon.utils.InstantiationUtil;

/** A lake table as Paimon's own Java code sees it, which is how Doris's FE does. */
final class Lakes {
    private Lakes() {}

    private static FileStoreTable open(Path folder) {
        return FileStoreTableFactory.create(LocalFileIO.create(), new org.apache.paimon.fs.Path(folder.toString()));
    }

    /** Each split of the latest snapshot in Java's serialized form, with its files. */
    static List<Map<String, Object>> splits(Path folder) throws Exception {
        List<Map<String, Object>> splits = new ArrayList<>();
        for (DataSplit split : open(folder).newSnapshotReader().read().dataSplits()) {
            List<Map<String, Object>> files = new ArrayList<>();
            for (DataFileMeta meta : split.dataFiles()) {
                int index = files.size();
                DeletionFile deletions = split.deletionFiles().map(all -> all.get(index)).orElse(null);
                Map<String, Object> file = new HashMap<>(Map.of(
                        "path", split.bucketPath() + "/" + meta.fileName(),
                        "size", meta.fileSize(),
                        "level", meta.level(),
                        "schema_id", meta.schemaId()));
                if (deletions != null) {
                    file.put(
                            "deletions",
                            Map.of("path", deletions.path(), "offset", deletions.offset(), "length", deletions.length()));
                }
                files.add(file);
            }
            String serialized = Base64.getEncoder().encodeToString(InstantiationUtil.serializeObject(split));
            splits.add(Map.of("java", serialized, "files", files));
        }
        return splits;
    }

    /** Changes that Paimon allows and Fluss itself never makes. */
    static void renameAndWiden(Path folder, String from, String to, String widened) throws Exception {
        open(folder).schemaManager()
                .commitChanges(SchemaChange.renameColumn(from, to), SchemaChange.updateColumnType(widened, DataTypes.BIGINT()));
    }

    static void changeType(Path folder, String column, String type) throws Exception {
        open(folder).schemaManager()
                .commitChanges(SchemaChange.updateColumnType(column, DataTypeJsonParser.parseDataType(new TextNode(type))));
    }

    /** As a compaction job beside the tiering service does. */
    static void compact(Path folder) throws Exception {
        FileStoreTable table = open(folder).copy(Map.of("write-only", "false"));
        BatchWriteBuilder builder = table.newBatchWriteBuilder();
        try (BatchTableWrite write = builder.newWrite();
                BatchTableCommit commit = builder.newCommit()) {
            for (var bucket : table.newSnapshotReader().bucketEntries()) {
                write.compact(bucket.partition(), bucket.bucket(), true);
            }
            commit.commit(write.prepareCommit());
        }
    }

    /** Keeps only the newest snapshot and its files. */
    static void expireSnapshots(Path folder) {
        ExpireConfig newest = ExpireConfig.builder()
                .snapshotRetainMin(1)
                .snapshotRetainMax(1)
                .snapshotMaxDeletes(Integer.MAX_VALUE)
                .snapshotTimeRetain(Duration.ZERO)
                .build();
        open(folder).newExpireSnapshots().config(newest).expire();
    }

    /** Applies the table's {@code partition.expiration-time} now. */
    static void expirePartitions(Path folder) {
        FileStoreTable table = open(folder).copy(Map.of("write-only", "false", "end-input.check-partition-expire", "true"));
        table.store().newPartitionExpire("expiry", table).expire(Long.MAX_VALUE);
    }

    /** The name of each of Paimon's table options, and each of its aliases. */
    static List<String> optionNames() throws Exception {
        List<String> names = new ArrayList<>();
        for (Field field : CoreOptions.class.getFields()) {
            if (field.get(null) instanceof ConfigOption<?> option) {
                names.add(option.key());
                option.fallbackKeys().forEach(alias -> names.add(alias.getKey()));
            }
        }
        return names;
    }
}
