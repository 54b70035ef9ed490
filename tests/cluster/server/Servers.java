import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.fluss.cluster.Endpoint;
import org.apache.fluss.cluster.rebalance.RebalancePlanForBucket;
import org.apache.fluss.cluster.rebalance.RebalanceStatus;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TablePath;
import org.apache.fluss.rpc.RpcServer;
import org.apache.fluss.server.coordinator.CoordinatorContext;
import org.apache.fluss.server.coordinator.CoordinatorServer;
import org.apache.fluss.server.coordinator.event.AccessContextEvent;
import org.apache.fluss.server.replica.Replica;
import org.apache.fluss.server.tablet.TabletServer;
import org.apache.fluss.server.zk.ZooKeeperClient;
import org.apache.fluss.server.zk.ZooKeeperUtils;
import org.apache.fluss.server.zk.data.BucketSnapshot;
import org.apache.fluss.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.fluss.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServer;

/** ZooKeeper, a coordinator and tablet servers in one JVM, each on a free loopback port. */
public final class Servers {
    private static final Duration TABLE_WAIT = Duration.ofSeconds(5);
    private static final int COORDINATOR = -1;

    private final Map<String, String> settings = new HashMap<>();
    private final Map<Integer, TabletServer> tablets = new HashMap<>();
    /** By the id of a tablet server, or {@code COORDINATOR}. A server comes back on its old ports. */
    private final Map<Integer, String> listeners = new HashMap<>();
    private Path home;
    private CoordinatorServer coordinator;
    private ZooKeeperClient metadata;

    public static void main(String[] args) throws Exception {
        Servers servers = new Servers();
        new Commands()
                .query("start", servers::start)
                .query("settings", request -> servers.settings)
                .query("learns_of_table", request -> servers.learnsOfTable(request.get("id").asLong()))
                .action("join", servers::join)
                .action("start_tablet", request -> servers.startTablet(request.get("id").asInt()))
                .action("stop_tablet", request -> servers.tablets.remove(request.get("id").asInt()).close())
                .action("start_coordinator", request -> servers.startCoordinator())
                .action("stop_coordinator", request -> servers.coordinator.close())
                .query("move_leaders", request -> servers.moveLeaders(path(request)))
                .query("is_in_sync", request -> servers.isInSync())
                .query("tablet_address", request -> servers.tabletAddress(request.get("id").asInt()))
                .query("leases", request -> servers.metadata.getKvSnapshotLeasesList())
                .action("snapshot", request -> servers.snapshot(path(request)))
                .serve();
    }

    private static TablePath path(JsonNode request) {
        return TablePath.of(request.get("database").asText(), request.get("table").asText());
    }

    /** Returns the coordinator's address on each listener. */
    private Map<String, String> start(JsonNode request) throws Exception {
        home = Path.of(request.get("home").asText());
        ServerCnxnFactory zookeeper = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 100);
        zookeeper.startup(new ZooKeeperServer(home.resolve("zk").toFile(), home.resolve("zk").toFile(), 2000));

        settings.put("zookeeper.address", "127.0.0.1:" + zookeeper.getLocalPort());
        settings.putAll(Commands.stringMap(request.get("settings")));
        startCoordinator();
        metadata = ZooKeeperUtils.startZookeeperClient(Configuration.fromMap(settings), Throwable::printStackTrace);

        Map<String, String> addresses = new HashMap<>();
        for (Endpoint endpoint : coordinator.getRpcServer().getBindEndpoints()) {
            addresses.put(endpoint.getListenerName(), endpoint.getHost() + ":" + endpoint.getPort());
        }
        return addresses;
    }

    /** Starts a tablet server of a cluster that runs in another JVM. */
    private void join(JsonNode request) throws Exception {
        home = Path.of(request.get("home").asText());
        settings.putAll(Commands.stringMap(request.get("settings")));
        metadata = ZooKeeperUtils.startZookeeperClient(Configuration.fromMap(settings), Throwable::printStackTrace);
        startTablet(request.get("id").asInt());
    }

    private boolean learnsOfTable(long id) throws Exception {
        for (long began = System.nanoTime(); System.nanoTime() - began < TABLE_WAIT.toNanos(); Thread.sleep(5)) {
            var isKnown = new AccessContextEvent<>(context -> context.getTablePathById(id) != null);
            coordinator.getCoordinatorEventProcessor().getCoordinatorEventManager().put(isKnown);
            if (isKnown.getResultFuture().get()) {
                return true;
            }
        }
        return false;
    }

    /** Takes a KV snapshot of each bucket of a table that has changed, and waits until all are stored. */
    private void snapshot(TablePath table) throws Exception {
        for (TabletServer server : tablets.values()) {
            for (Replica replica : server.getReplicaManager().onlineReplicas().toList()) {
                if (replica.isLeader() && replica.getTablePath().equals(table)) {
                    long end = replica.getLogHighWatermark();
                    // A trigger is ignored while an earlier snapshot is still being finished.
                    for (int polls = 0; snapshotOffset(replica.getTableBucket()) < end; polls++) {
                        if (polls % 500 == 0) {
                            replica.getKvSnapshotManager().triggerSnapshot();
                        }
                        Thread.sleep(20);
                    }
                }
            }
        }
    }

    private long snapshotOffset(TableBucket bucket) throws Exception {
        return metadata.getTableBucketLatestSnapshot(bucket).map(BucketSnapshot::getLogOffset).orElse(0L);
    }

    /** Hands each bucket of a table to another replica that is in sync, and returns how many there were. */
    private int moveLeaders(TablePath table) throws Exception {
        var processor = coordinator.getCoordinatorEventProcessor();
        var move = new AccessContextEvent<>(context -> {
            Map<TableBucket, RebalancePlanForBucket> plan = rotations(context, table);
            processor.getRebalanceManager().registerRebalance(UUID.randomUUID().toString(), plan, RebalanceStatus.NOT_STARTED);
            return plan.size();
        });
        processor.getCoordinatorEventManager().put(move);
        return move.getResultFuture().get();
    }

    private static Map<TableBucket, RebalancePlanForBucket> rotations(CoordinatorContext context, TablePath table) {
        Map<TableBucket, RebalancePlanForBucket> plan = new HashMap<>();
        context.bucketLeaderAndIsr().forEach((bucket, state) -> {
            List<Integer> replicas = context.getAssignment(bucket);
            if (table.equals(context.getTablePathById(bucket.getTableId())) && state.isr().size() == replicas.size()) {
                List<Integer> rotated = new ArrayList<>(replicas);
                Collections.rotate(rotated, -1 - replicas.indexOf(state.leader()));
                plan.put(bucket, new RebalancePlanForBucket(bucket, state.leader(), rotated.get(0), replicas, rotated));
            }
        });
        return plan;
    }

    /** Whether every replica has caught up with its leader. */
    private boolean isInSync() throws Exception {
        var check = new AccessContextEvent<>(context -> context.bucketLeaderAndIsr().entrySet().stream()
                .allMatch(state -> state.getValue().isr().size() == context.getAssignment(state.getKey()).size()));
        coordinator.getCoordinatorEventProcessor().getCoordinatorEventManager().put(check);
        return check.getResultFuture().get();
    }

    private String tabletAddress(int id) {
        Endpoint endpoint = tablets.get(id).getRpcServer().getBindEndpoints().get(0);
        return endpoint.getHost() + ":" + endpoint.getPort();
    }

    private Configuration settingsOf(int id) {
        Configuration conf = Configuration.fromMap(settings);
        conf.setString("bind.listeners", listeners.getOrDefault(id, settings.get("bind.listeners")));
        return conf;
    }

    private void keepPorts(int id, RpcServer server) {
        listeners.put(id, server.getBindEndpoints().stream().map(Endpoint::listenerString).collect(Collectors.joining(",")));
    }

    private void startCoordinator() throws Exception {
        coordinator = new CoordinatorServer(settingsOf(COORDINATOR));
        coordinator.start();
        keepPorts(COORDINATOR, coordinator.getRpcServer());
    }

    private void startTablet(int id) throws Exception {
        Configuration conf = settingsOf(id);
        conf.setString("tablet-server.id", Integer.toString(id));
        conf.setString("data.dir", home.resolve("tablet-" + id).toString());
        TabletServer server = new TabletServer(conf);
        server.start();
        keepPorts(id, server.getRpcServer());
        tablets.put(id, server);
    }
}
