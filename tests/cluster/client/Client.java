import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.ConnectionFactory;
import org.apache.fluss.client.FlussConnection;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.writer.AppendWriter;
import org.apache.fluss.client.table.writer.UpsertWriter;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.DatabaseDescriptor;
import org.apache.fluss.metadata.PartitionSpec;
import org.apache.fluss.metadata.Schema;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TableChange;
import org.apache.fluss.metadata.TableDescriptor;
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
                .action("create", this::create)
                .action("drop", request -> drop(path(request)))
                .action("create_partition", request -> admin.createPartition(path(request), spec(request), true).get())
                .action("drop_partition", request -> admin.dropPartition(path(request), spec(request), false).get())
                .action("add_column", this::addColumn)
                .action("grant", this::grant)
                .action("write", this::write)
                .action("tier", request -> tiering.tier(connection, path(request), request.get("readable").asBoolean()))
                .query("lake_levels", request -> tiering.levels(path(request)))
                .query("leader", this::leader);
    }

    static TablePath path(JsonNode request) {
        return TablePath.of(request.get("database").asText(), request.get("table").asText());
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

    private void create(JsonNode request) throws Exception {
        Schema.Builder schema = Schema.newBuilder();
        Commands.stringMap(request.get("columns"))
                .forEach((name, type) -> schema.column(name, DataTypeParser.parse(type)));
        if (!request.get("key").isEmpty()) {
            schema.primaryKey(Commands.strings(request.get("key")));
        }
        TableDescriptor.Builder builder = TableDescriptor.builder()
                .schema(schema.build())
                .partitionedBy(Commands.strings(request.get("partitioned_by")))
                .distributedBy(request.get("buckets").asInt());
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
        if (!request.get("system_columns").asBoolean()) {
            tiering.recreateWithoutSystemColumns(admin.getTableInfo(path).get());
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

    /** Applies pairs of "append", "upsert" or "delete" and a row, in order. */
    private void write(JsonNode request) throws Exception {
        Table table = connection.getTable(path(request));
        RowType type = table.getTableInfo().getRowType();
        boolean keyed = table.getTableInfo().hasPrimaryKey();
        UpsertWriter upserts = keyed ? table.newUpsert().createWriter() : null;
        AppendWriter appends = keyed ? null : table.newAppend().createWriter();
        List<CompletableFuture<?>> writes = new ArrayList<>();
        for (JsonNode change : request.get("changes")) {
            GenericRow row = Values.row(change.get(1), type);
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
