import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.fluss.client.Connection;
import org.apache.fluss.client.FlussConnection;
import org.apache.fluss.client.admin.Admin;
import org.apache.fluss.client.admin.OffsetSpec;
import org.apache.fluss.client.table.Table;
import org.apache.fluss.client.table.scanner.ScanRecord;
import org.apache.fluss.client.table.scanner.log.LogScanner;
import org.apache.fluss.client.table.scanner.log.ScanRecords;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.lake.committer.CommitterInitContext;
import org.apache.fluss.lake.committer.LakeCommitResult;
import org.apache.fluss.lake.committer.LakeCommitter;
import org.apache.fluss.lake.lakestorage.LakeCatalog;
import org.apache.fluss.lake.lakestorage.LakeStorage;
import org.apache.fluss.lake.lakestorage.LakeStoragePluginSetUp;
import org.apache.fluss.lake.writer.LakeTieringFactory;
import org.apache.fluss.lake.writer.LakeWriter;
import org.apache.fluss.lake.writer.WriterInitContext;
import org.apache.fluss.metadata.PartitionInfo;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TableDescriptor;
import org.apache.fluss.metadata.TableInfo;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.metrics.registry.NOPMetricRegistry;
import org.apache.fluss.rpc.GatewayClientProxy;
import org.apache.fluss.rpc.RpcClient;
import org.apache.fluss.rpc.gateway.CoordinatorGateway;
import org.apache.fluss.rpc.messages.CommitLakeTableSnapshotRequest;
import org.apache.fluss.rpc.messages.PbBucketOffset;
import org.apache.fluss.rpc.messages.PbTableOffsets;
import org.apache.fluss.rpc.messages.PrepareLakeTableSnapshotRequest;
import org.apache.fluss.rpc.metrics.ClientMetricGroup;
import org.apache.fluss.security.acl.FlussPrincipal;
import org.apache.fluss.utils.FileUtils;

/** Tiers a table on request, with Fluss's own Paimon writer and without Flink. */
final class Tiering {
    private record WriterContext(
            TablePath tablePath, TableBucket tableBucket, String partition, TableInfo tableInfo, int bucketCount)
            implements WriterInitContext {}

    private record CommitterContext(
            TablePath tablePath, TableInfo tableInfo, Configuration lakeTieringConfig, Configuration flussClientConfig)
            implements CommitterInitContext {}

    private record CatalogContext(
            boolean isCreatingFlussTable,
            FlussPrincipal getFlussPrincipal,
            TableDescriptor getCurrentTable,
            TableDescriptor getExpectedTable)
            implements LakeCatalog.Context {}

    private final Configuration conf;
    private final String warehouse;
    private final RpcClient rpc;
    private final Map<TableBucket, Long> tiered = new HashMap<>();
    final LakeStorage storage;

    Tiering(Configuration conf, String warehouse) {
        this.conf = conf;
        this.warehouse = warehouse;
        rpc = RpcClient.create(conf, new ClientMetricGroup(NOPMetricRegistry.INSTANCE, "tiering"));
        storage = LakeStoragePluginSetUp.fromDataLakeFormat("paimon", null)
                .createLakeStorage(Configuration.fromMap(Map.of("metastore", "filesystem", "warehouse", warehouse)));
    }

    Path folder(TablePath path) {
        return Path.of(warehouse, path.getDatabaseName() + ".db", path.getTableName());
    }

    void deleteLakeTable(TablePath path) throws Exception {
        FileUtils.deleteDirectory(folder(path).toFile());
    }

    /** Gives the lake table the shape that a Fluss 1.0 server makes. */
    void recreateWithoutSystemColumns(TableInfo info) throws Exception {
        deleteLakeTable(info.getTablePath());
        TableDescriptor descriptor = info.toTableDescriptor();
        try (LakeCatalog catalog = storage.createLakeCatalog()) {
            catalog.createTable(
                    info.getTablePath(), descriptor, new CatalogContext(true, FlussPrincipal.ANONYMOUS, null, descriptor));
        }
    }

    /**
     * Moves everything written so far into one new lake snapshot. One that is not {@code readable} is left
     * uncompacted, as happens in a table with deletion vectors.
     */
    void tier(Connection connection, TablePath path, boolean readable) throws Exception {
        tier(storage.createLakeTieringFactory(), connection, path, readable);
    }

    private static TableInfo withoutCompaction(TableInfo info) {
        TableDescriptor descriptor = info.toTableDescriptor();
        Map<String, String> properties = new HashMap<>(descriptor.getProperties());
        properties.put("table.datalake.auto-compaction", "false");
        return TableInfo.of(
                info.getTablePath(), info.getTableId(), info.getSchemaId(), descriptor.withProperties(properties), null, 0, 0);
    }

    private <R, C> void tier(LakeTieringFactory<R, C> factory, Connection connection, TablePath path, boolean readable)
            throws Exception {
        Admin admin = connection.getAdmin();
        Table table = connection.getTable(path);
        TableInfo info = readable ? table.getTableInfo() : withoutCompaction(table.getTableInfo());
        Map<Long, String> partitions = new HashMap<>();
        if (info.isPartitioned()) {
            for (PartitionInfo partition : admin.listPartitionInfos(path).get()) {
                partitions.put(partition.getPartitionId(), partition.getPartitionName());
            }
        } else {
            partitions.put(null, null);
        }

        List<R> results = new ArrayList<>();
        Map<TableBucket, Long> ends = new HashMap<>();
        for (Map.Entry<Long, String> partition : partitions.entrySet()) {
            String name = partition.getValue();
            Map<Integer, Long> stops = latestOffsets(admin, path, name, info.getNumBuckets());
            for (int id : stops.keySet()) {
                TableBucket bucket = new TableBucket(info.getTableId(), partition.getKey(), id);
                long start = tiered.getOrDefault(bucket, 0L);
                if (start < stops.get(id)) {
                    WriterContext context = new WriterContext(path, bucket, name, info, stops.size());
                    try (LakeWriter<R> writer = factory.createLakeWriter(context);
                            LogScanner scanner = table.newScan().createLogScanner()) {
                        // The writer refuses to complete with no records, so empty batches wait for a later round.
                        if (readLog(scanner, bucket, start, stops.get(id), writer::write) > 0) {
                            results.add(writer.complete());
                            ends.put(bucket, stops.get(id));
                        }
                    }
                }
            }
        }
        if (!ends.isEmpty()) {
            commit(factory, (FlussConnection) connection, info, results, ends, readable);
            tiered.putAll(ends);
        }
    }

    private <R, C> void commit(
            LakeTieringFactory<R, C> factory,
            FlussConnection connection,
            TableInfo info,
            List<R> results,
            Map<TableBucket, Long> ends,
            boolean readable)
            throws Exception {
        CoordinatorGateway coordinator = GatewayClientProxy.createGatewayProxy(
                connection.getMetadataUpdater()::getCoordinatorServer, rpc, CoordinatorGateway.class);
        TablePath path = info.getTablePath();

        PrepareLakeTableSnapshotRequest prepare = new PrepareLakeTableSnapshotRequest();
        PbTableOffsets offsets = prepare.addBucketOffset().setTableId(info.getTableId());
        offsets.setTablePath().setDatabaseName(path.getDatabaseName()).setTableName(path.getTableName());
        ends.forEach((bucket, end) -> {
            PbBucketOffset offset = offsets.addBucketOffset().setBucketId(bucket.getBucket()).setLogEndOffset(end);
            if (bucket.getPartitionId() != null) {
                offset.setPartitionId(bucket.getPartitionId());
            }
        });
        String offsetsFile = coordinator.prepareLakeTableSnapshot(prepare).get()
                .getPrepareLakeTableRespAt(0)
                .getLakeTableOffsetsPath();

        long snapshot;
        try (LakeCommitter<R, C> committer =
                factory.createLakeCommitter(new CommitterContext(path, info, new Configuration(), conf))) {
            snapshot = committer.commit(committer.toCommittable(results), Map.of("fluss-offsets", offsetsFile))
                    .getCommittedSnapshotId();
        }

        CommitLakeTableSnapshotRequest commit = new CommitLakeTableSnapshotRequest();
        var metadata = commit.addLakeTableSnapshotMetadata()
                .setTableId(info.getTableId())
                .setSnapshotId(snapshot)
                .setTieredBucketOffsetsFilePath(offsetsFile);
        if (readable) {
            metadata.setReadableBucketOffsetsFilePath(offsetsFile);
        }
        metadata.setEarliestSnapshotIdToKeep(readable ? snapshot : LakeCommitResult.KEEP_ALL_PREVIOUS);
        var reply = coordinator.commitLakeTableSnapshot(commit).get().getTableRespAt(0);
        if (reply.hasErrorCode()) {
            throw new IllegalStateException(reply.getErrorMessage());
        }
    }

    /** By bucket. {@code partition} is null if the table has none. */
    static Map<Integer, Long> latestOffsets(Admin admin, TablePath path, String partition, int count) throws Exception {
        List<Integer> buckets = IntStream.range(0, count).boxed().toList();
        OffsetSpec latest = new OffsetSpec.LatestSpec();
        var offsets = partition == null
                ? admin.listOffsets(path, buckets, latest)
                : admin.listOffsets(path, partition, buckets, latest);
        return offsets.all().get();
    }

    interface RecordSink {
        void accept(ScanRecord record) throws Exception;
    }

    /** Passes on the records from {@code start} up to {@code stop}, and returns their number. */
    static long readLog(LogScanner scanner, TableBucket bucket, long start, long stop, RecordSink sink)
            throws Exception {
        if (bucket.getPartitionId() == null) {
            scanner.subscribe(bucket.getBucket(), start);
        } else {
            scanner.subscribe(bucket.getPartitionId(), bucket.getBucket(), start);
        }
        long count = 0;
        for (long next = start; next < stop; ) {
            ScanRecords records = scanner.poll(Duration.ofSeconds(1));
            for (ScanRecord record : records) {
                if (record.logOffset() < stop) {
                    sink.accept(record);
                    count++;
                }
            }
            Long consumed = records.consumedUpToOffset(bucket);
            next = consumed == null ? next : consumed;
        }
        return count;
    }
}
