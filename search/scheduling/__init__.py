"""What runs next, and when: the study, pruning, families and the time budget."""
