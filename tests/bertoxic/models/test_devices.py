import os
import re
import subprocess
import sys

MANY_SHAPES = """
import torch
import bertoxic.models.devices

for rows in [*range(2, 202), 201, 2]:
    torch.nn.functional.gelu(torch.ones(rows, 8))
"""


def test_the_kernels_of_old_shapes_are_let_go_and_recent_ones_kept():
    environment = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    log = subprocess.check_output(
        [sys.executable, "-c", MANY_SHAPES], env=environment | {"ONEDNN_VERBOSE": "profile_create"}, text=True
    )
    assert re.findall(r"create:cache_(\w+)", log)[-2:] == ["hit", "miss"]
