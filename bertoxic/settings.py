"""`home()` is public: it says where searches and the MLflow database are kept."""

from bertoxic.core.settings import home

__all__ = ["home"]
