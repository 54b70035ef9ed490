import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.fs.local.LocalFileIO;
import org.apache.paimon.io.DataFileMeta;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.FileStoreTableFactory;
import org.apache.paimon.table.source.DataSplit;
import org.apache.paimon.table.source.DeletionFile;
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
}
