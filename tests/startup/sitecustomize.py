"""Python runs this at the start of every process that a test starts, as conftest.py puts it on their path.

Most of the tests' time goes to importing torch, Ray and MLflow, and a fifth of that to collecting garbage.
"""

import gc

gc.set_threshold(200_000)
