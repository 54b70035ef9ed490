import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.FlussConnection;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.getter.PartitionGetter;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.AggFunctions;
import org.apache.fluss.metadata.DatabaseDescriptor;
import org.apache.fluss.metadata.PartitionSpec;
import org.apache.fluss.metadata.PhysicalTablePath;
import org.apache.fluss.metadata.ResolvedPartitionSpec;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TableChange;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.row.GenericRow;
import org.apache.fluss.security.acl.AccessControlEntry;
import org.apache.fluss.security.acl.AclBinding;
import org.apache.fluss.security.acl.FlussPrincipal;
import org.apache.fluss.security.acl.OperationType;
import org.apache.fluss.security.acl.PermissionType;
import org.apache.fluss.security.acl.Resource;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.types.DataTypeParser;
import org.apache.fluss.types.RowType;

/** Creates, writes and tiers tables with Fluss's Java client. */
public final class Client {
    private static final Duration LEADER_WAIT = Duration.ofSeconds(60);
    /** After a column's type, for the aggregation engine. */
    private static final String SUMMED = " SUM";

    private Configuration conf;
    Connection connection;
    Admin admin;
    Tiering tiering;

    public static void main(String[] args) throws Exception {
        new Client().commands().serve();
    }

    Commands commands() {
        return new Commands()
                .action("connect", this::connect)
                .query("create", this::create)
                .action("prepare", this::prepare)
                .action("drop", request -> drop(path(request)))
                .action("create_partition", request -> admin.createPartition(path(request), spec(request), true).get())
                .action("drop_partition", request -> admin.dropPartition(path(request), spec(request), false).get())
                .action("add_column", this::addColumn)
                .action("grant", this::grant)
                .action("write", this::write)
                .action("bulk", request -> Bulk.change(connection.getTable(path(request)), request))
                .action("long_strings", request -> Bulk.longStrings(connection.getTable(path(request)), request))
                .action("tier", this::tier)
                .action("reconnect", request -> reconnect())
                .query("lake_splits", request -> Lakes.splits(tiering.folder(path(request))))
                .action("evolve_lake", request -> Lakes.renameAndWiden(
                        tiering.folder(path(request)),
                        request.get("rename").asText(),
                        request.get("to").asText(),
                        request.get("widen").asText()))
                .action("change_lake_type", request -> Lakes.changeType(
                        tiering.folder(path(request)), request.get("column").asText(), request.get("type").asText()))
                .action("compact_lake", request -> Lakes.compact(tiering.folder(path(request))))
                .action("expire_lake_snapshots", request -> Lakes.expireSnapshots(tiering.folder(path(request))))
                .action("expire_lake_partitions", request -> Lakes.expirePartitions(tiering.folder(path(request))))
                .query("lake_option_names", request -> Lakes.optionNames())
                .query("snapshot_rows", request -> Snapshots.rows(admin, info(request)))
                .query("snapshot_with_ttl_tags", request -> Snapshots.withTtlTags(admin, info(request)))
                .query("batch_with_statistics", request -> Batches.withStatistics(admin, info(request), request))
                .query("leader", this::leader);
    }

    static TablePath path(JsonNode request) {
        return TablePath.of(request.get("database").asText(), request.get("table").asText());
    }

    private TableInfo info(JsonNode request) throws Exception {
        return admin.getTableInfo(path(request)).get();
    }

    private static PartitionSpec spec(JsonNode request) {
        return new PartitionSpec(Commands.stringMap(request.get("partition")));
    }

    private void connect(JsonNode request) throws Exception {
        conf = Configuration.fromMap(Commands.stringMap(request.get("settings")));
        reconnect();
        int tablets = request.get("tablets").asInt();
        while (admin.getServerNodes().get().size() <= tablets) {
            Thread.sleep(20);
        }
        tiering = new Tiering(conf, request.get("warehouse").asText());
    }

    /** A connection caches schemas and table ids. Closing one takes seconds, so that runs aside. */
    private void reconnect() {
        Connection stale = connection;
        if (stale != null) {
            new Thread(() -> {
                try {
                    stale.close();
                } catch (Exception failure) {
                    failure.printStackTrace();
                }
            }).start();
        }
        connection = ConnectionFactory.createConnection(conf);
        admin = connection.getAdmin();
    }

    /** Returns the table's id. */
    private long create(JsonNode request) throws Exception {
        Schema.Builder schema = Schema.newBuilder();
        Commands.stringMap(request.get("columns")).forEach((name, type) -> {
            if (type.endsWith(SUMMED)) {
                schema.column(name, DataTypeParser.parse(type.replace(SUMMED, "")), AggFunctions.SUM());
            } else {
                schema.column(name, DataTypeParser.parse(type));
            }
        });
        if (!request.get("key").isEmpty()) {
            schema.primaryKey(Commands.strings(request.get("key")));
        }
        TableDescriptor.Builder builder = TableDescriptor.builder()
                .schema(schema.build())
                .partitionedBy(Commands.strings(request.get("partitioned_by")))
                .distributedBy(request.get("buckets").asInt(), Commands.strings(request.get("bucket_key")));
        Commands.stringMap(request.get("properties")).forEach((key, value) -> {
            if (key.startsWith("table.")) {
                builder.property(key, value);
            } else {
                builder.customProperty(key, value);
            }
        });
        TablePath path = path(request);
        admin.createDatabase(path.getDatabaseName(), DatabaseDescriptor.EMPTY, true).get();
        admin.createTable(path, builder.build(), false).get();
        return info(request).getTableId();
    }

    /** Makes a table that the coordinator knows ready for use. */
    private void prepare(JsonNode request) throws Exception {
        TableInfo info = info(request);
        if (!info.isPartitioned()) {
            awaitLeaders(info.getTablePath(), null);
        }
        if (!request.get("system_columns").asBoolean()) {
            tiering.recreateWithoutSystemColumns(info);
        }
    }

    private void awaitLeaders(TablePath path, String partition) throws Exception {
        int buckets = admin.getTableInfo(path).get().getNumBuckets();
        for (long began = System.nanoTime(); System.nanoTime() - began < LEADER_WAIT.toNanos(); Thread.sleep(5)) {
            try {
                Tiering.latestOffsets(admin, path, partition, buckets);
                return;
            } catch (ExecutionException | RuntimeException notYet) {
                ((FlussConnection) connection).getMetadataUpdater().updatePhysicalTableMetadata(
                        Set.of(PhysicalTablePath.of(path, partition)));
            }
        }
        throw new IllegalStateException(PhysicalTablePath.of(path, partition) + " has a bucket without a leader");
    }

    private void createPartitions(TableInfo info, List<GenericRow> rows) throws Exception {
        TablePath path = info.getTablePath();
        PartitionGetter names = new PartitionGetter(info.getRowType(), info.getPartitionKeys());
        Set<String> absent = rows.stream().map(names::getPartition).collect(Collectors.toCollection(LinkedHashSet::new));
        admin.listPartitionInfos(path).get().forEach(partition -> absent.remove(partition.getPartitionName()));
        for (String name : absent) {
            PartitionSpec spec = ResolvedPartitionSpec.fromPartitionName(info.getPartitionKeys(), name).toPartitionSpec();
            admin.createPartition(path, spec, false).get();
            awaitLeaders(path, name);
        }
    }

    /** The tiering service runs in the time zone that is asked for, or else in this JVM's. */
    private void tier(JsonNode request) throws Exception {
        TimeZone own = TimeZone.getDefault();
        TimeZone.setDefault(request.hasNonNull("zone") ? TimeZone.getTimeZone(request.get("zone").asText()) : own);
        try {
            tiering.tier(connection, path(request), request.get("readable").asBoolean());
        } finally {
            TimeZone.setDefault(own);
        }
    }

    private void drop(TablePath path) throws Exception {
        admin.dropTable(path, false).get();
        tiering.deleteLakeTable(path);
        reconnect();
    }

    private void addColumn(JsonNode request) throws Exception {
        TableChange change = TableChange.addColumn(
                request.get("name").asText(),
                DataTypeParser.parse(request.get("type").asText()),
                null,
                TableChange.ColumnPosition.last());
        admin.alterTable(path(request), List.of(change), false).get();
        reconnect();
    }

    private void grant(JsonNode request) throws Exception {
        AccessControlEntry entry = new AccessControlEntry(
                new FlussPrincipal(request.get("user").asText(), "User"),
                AccessControlEntry.WILD_CARD_HOST,
                OperationType.valueOf(request.get("operation").asText()),
                PermissionType.ALLOW);
        admin.createAcls(List.of(new AclBinding(Resource.table(path(request)), entry))).all().get();
    }

    /** Applies pairs of "append", "upsert" or "delete" and a row, in order, to all columns or "only" some. */
    private void write(JsonNode request) throws Exception {
        TableInfo info = info(request);
        RowType type = info.getRowType();
        List<GenericRow> rows = new ArrayList<>();
        request.get("changes").forEach(change -> rows.add(Values.row(change.get(1), type)));
        if (info.isPartitioned()) {
            createPartitions(info, rows);
        }
        Table table = connection.getTable(path(request));
        boolean keyed = info.hasPrimaryKey();
        int[] targets = request.has("only")
                ? Commands.strings(request.get("only")).stream().mapToInt(type::getFieldIndex).toArray()
                : null;
        UpsertWriter upserts = keyed ? table.newUpsert().partialUpdate(targets).createWriter() : null;
        AppendWriter appends = keyed ? null : table.newAppend().createWriter();
        List<CompletableFuture<?>> writes = new ArrayList<>();
        for (JsonNode change : request.get("changes")) {
            GenericRow row = rows.get(writes.size());
            writes.add(switch (change.get(0).asText()) {
                case "append" -> appends.append(row);
                case "upsert" -> upserts.upsert(row);
                case "delete" -> upserts.delete(row);
                default -> throw new IllegalArgumentException("unknown change: " + change);
            });
        }
        (keyed ? upserts : appends).flush();
        for (CompletableFuture<?> write : writes) {
            write.get();
        }
    }

    private int leader(JsonNode request) throws Exception {
        TablePath path = path(request);
        var metadata = ((FlussConnection) connection).getMetadataUpdater();
        metadata.updateTableOrPartitionMetadata(path, null);
        return metadata.leaderFor(path, new TableBucket(admin.getTableInfo(path).get().getTableId(), 0));
    }
}
