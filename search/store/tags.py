"""How a search is named and marked in MLflow. These are stored, so they never change."""

from search.common.names import check_name

EXPERIMENT_PREFIX = "bertoxic/"
REGISTRY_EXPERIMENT = "bertoxic-registry"

# On the experiment.
STORAGE_TAG = "bertoxic.storage"
# Whether that storage is a home's own folder of searches.
IN_HOME_TAG = "bertoxic.in_home"
# Tells a search's own experiment from that of a namesake.
CREATED_TAG = "bertoxic.created"
# On every run.
SEARCH_TAG = "bertoxic.search"
KIND_TAG = "kind"
# On the parent run.
STAGE_TAG = "stage"
HEARTBEAT_TAG = "bertoxic.heartbeat"
PLANNED_TRIALS_TAG = "bertoxic.planned_trials"
# On nested runs.
RUN_TAG = "bertoxic.run"
STATE_TAG = "state"


def experiment_name(search_name: str) -> str:
    return EXPERIMENT_PREFIX + search_name


def check_search_name(name: str) -> str:
    return check_name(name, "search")
