"""Search many detectors, and keep the best in the registry. Only the names in `__all__` are public."""

from search.environment import switch_off_telemetry

switch_off_telemetry()
