"""One launch of a run: the resume check, scheduling, asking agents, the budget, stopping and the log."""
