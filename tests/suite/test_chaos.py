"""The model test on a cluster that does not keep still. One host plans and reads throughout."""

import contextlib
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from cluster import Cluster
from hosts.c_abi import Code, Host, LaketailError, Scanner
from support import DISABLED, REQUIRED, SMALL_FILES, assert_same_rows, plan_of, wait_until

COLUMNS = {"p": "STRING", "id": "INT", "v": "BIGINT"}
REPLICATED = {"table.replication.factor": "2"}
READS, TABLETS = 500, 3


class Subject:
    """A table, and which of its model's rows Fluss itself still has."""

    def __init__(self, cluster, key, partitioned_by):
        self.table = cluster.create(
            COLUMNS,
            key=key,
            partitioned_by=partitioned_by,
            buckets=2,
            bucket_key=["id"],
            properties=REPLICATED,
        )
        self.is_partitioned, self.live = bool(partitioned_by), set()
        self.in_fluss = {}

    def write(self, rng):
        changes = []
        for _ in range(rng.choice([1, 5, 60])):
            row = (rng.choice("abc"), rng.randrange(40), rng.getrandbits(60))
            self.live.add(row[0])
            # Fluss logs no delete for a key that it does not have, though the lake may have it.
            if self.table.key and row[:2] in self.in_fluss and rng.random() < 0.3:
                changes.append(("delete", row))
                del self.in_fluss[row[:2]]
            else:
                changes.append(("upsert" if self.table.key else "append", row))
                self.in_fluss[row[:2] if self.table.key else row] = row
        self.table.write(changes)

    def drop_a_partition(self, rng):
        if self.is_partitioned and self.live:
            self.table.tier()
            self.live.remove(name := rng.choice(sorted(self.live)))
            self.table.drop_partition({"p": name})
            self.in_fluss = {key: row for key, row in self.in_fluss.items() if row[0] != name}

    def expected(self, mode):
        return list(self.in_fluss.values()) if mode == DISABLED else self.table.rows


def test_no_wrong_row_while_servers_restart_and_partitions_and_snapshots_go():
    rng, host, outcomes = random.Random(0), Host(), Counter()

    def attempt(subject, mode, plan=None, expected=None):
        """Only a lake that has lost what the plan needs may fail a read."""
        try:
            plan = plan or plan_of(host, cluster, subject.table, options=mode)
            rows = Scanner(host).rows(plan.ranges)
        except LaketailError as error:
            assert error.code == Code.STALE, error
            return "stale"
        assert_same_rows(rows, subject.expected(mode) if expected is None else expected)
        return "right"

    def read_all():
        return [attempt(subject, mode) for subject in subjects for mode in ({}, REQUIRED, DISABLED)]

    def happen(event, subject):
        table = subject.table
        match event:
            case "restart a tablet server":
                with cluster.without(rng.randrange(TABLETS)):
                    outcomes.update(read_all())
                wait_until(lambda: cluster.servers.call("is_in_sync"))
            case "restart the coordinator":
                with cluster.without(None):
                    pass
            case "move leaders":
                assert table.move_leaders() > 0 or not subject.live
            case "drop a partition":
                subject.drop_a_partition(rng)
            case "compact":
                table.call("compact_lake")
            case "compact and expire":
                table.call("compact_lake")
                table.call("expire_lake_snapshots")
            case "snapshot" if table.key:
                table.snapshot()
            case "tier":
                table.tier()

    restarts = ["restart a tablet server", "restart the coordinator"]
    others = ["move leaders", "drop a partition", "compact", "compact and expire", "snapshot", "tier", "tier"]
    with Cluster(tablets=TABLETS, settings=SMALL_FILES) as cluster, ThreadPoolExecutor() as pool:
        shapes = [(["p", "id"], ["p"]), (["p", "id"], []), ([], ["p"])]
        subjects = [Subject(cluster, *shape) for shape in shapes]
        for subject in subjects:
            subject.write(rng)
            subject.table.tier()
        script = [(event, subject) for event in others for subject in subjects] * 2
        script += [(event, subjects[0]) for event in restarts] * 2
        for event, subject in rng.sample(script, len(script)):
            subject.write(rng)
            earlier = []
            for mode in ({}, DISABLED):
                with contextlib.suppress(LaketailError):
                    earlier.append((mode, plan_of(host, cluster, subject.table, options=mode)))
            before = {str(mode): subject.expected(mode) for mode, _ in earlier}
            # A drop changes what a read must give, so none runs beside it.
            beside = pool.submit(list if event == "drop a partition" else read_all)
            happen(event, subject)
            outcomes.update(beside.result())
            outcomes.update(attempt(subject, mode, plan, before[str(mode)]) for mode, plan in earlier)
            outcomes.update(read_all())
    assert outcomes["right"] >= READS, outcomes
    assert outcomes["stale"] < outcomes["right"] / 4, outcomes
