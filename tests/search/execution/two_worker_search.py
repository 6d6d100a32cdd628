"""`bertoxic search` with two CPU workers a trial, where a user would have asked for two GPUs."""

from dataclasses import replace

from search.cli import main
from search.execution.cluster.placement import Placement

if __name__ == "__main__":
    plan = Placement.plan
    Placement.plan = lambda space: replace(plan(space), cpus=1, gpus=0, processes=2)
    main()
