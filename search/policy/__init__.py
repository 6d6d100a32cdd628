"""What to try, what to stop, what to keep and who wins: functions of the records, which write nothing."""
