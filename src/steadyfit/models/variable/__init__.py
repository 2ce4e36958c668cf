"""One family for one column, or for each of many."""
