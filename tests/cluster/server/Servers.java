import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.fluss.cluster.Endpoint;
import org.apache.fluss.config.Configuration;
import org.apache.fluss.metadata.TableBucket;
import org.apache.fluss.metadata.TablePath;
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

    private final Map<String, String> settings = new HashMap<>();
    private final Map<Integer, TabletServer> tablets = new HashMap<>();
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
                .action("snapshot", request -> servers.snapshot(request.get("database").asText(), request.get("table").asText()))
                .serve();
    }

    /** Returns the coordinator's address on each listener. */
    private Map<String, String> start(JsonNode request) throws Exception {
        home = Path.of(request.get("home").asText());
        ServerCnxnFactory zookeeper = ServerCnxnFactory.createFactory(new InetSocketAddress("127.0.0.1", 0), 100);
        zookeeper.startup(new ZooKeeperServer(home.resolve("zk").toFile(), home.resolve("zk").toFile(), 2000));

        settings.put("zookeeper.address", "127.0.0.1:" + zookeeper.getLocalPort());
        settings.putAll(Commands.stringMap(request.get("settings")));
        coordinator = new CoordinatorServer(Configuration.fromMap(settings));
        coordinator.start();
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
    private void snapshot(String database, String table) throws Exception {
        for (TabletServer server : tablets.values()) {
            for (Replica replica : server.getReplicaManager().onlineReplicas().toList()) {
                if (replica.isLeader() && replica.getTablePath().equals(TablePath.of(database, table))) {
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

    private void startTablet(int id) throws Exception {
        Configuration conf = Configuration.fromMap(settings);
        conf.setString("tablet-server.id", Integer.toString(id));
        conf.setString("data.dir", home.resolve("tablet-" + id).toString());
        TabletServer server = new TabletServer(conf);
        server.start();
        tablets.put(id, server);
    }
}
