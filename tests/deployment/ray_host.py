"""The process behind `tests.services.ray_nodes`: starts a Ray node for each line of JSON that it is sent.

`ray start --address` refuses to run while Ray is bound to loopback, hence the `Cluster` of its own tests.
"""

import json
import os
import sys

from ray.cluster_utils import Cluster


def main():
    # Ray's processes inherit standard output, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    cluster = Cluster()
    for line in sys.stdin:
        node = cluster.add_node(**json.loads(line))
        pids = [entry.process.pid for entries in node.all_processes.values() for entry in entries]
        answer = {"address": cluster.address, "node_id": node.node_id, "pids": pids}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
