"""The baselines of the SemEval task."""
