"""The names that the registry uses. Tags and aliases are stored, so they never change."""

CHAMPION = "champion"
CHALLENGER = "challenger"

EXPERIMENT = "bertoxic-registry"
DETECTOR_IN_MODEL = "artifacts/detector"

HISTORY_RUN_TAG = "bertoxic.history_run"
EVIDENCE_TAG = "bertoxic.evidence"
FILES_TAG = "bertoxic.files"
KEY_TAG = "bertoxic.key"
SCORECARD_TAG = "bertoxic.scorecard"
TEST_USE_TAG = "test_use."
UPLOADER_TAG = "bertoxic.uploader"

RESTART_SERVERS = (
    "A running `mlflow models serve` keeps the model that it started with. Restart it to serve this one."
)
