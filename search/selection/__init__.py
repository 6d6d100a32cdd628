"""Who wins: the finalists, the Pareto front and the vote."""
