"""From what users pass to what the solver sums over."""
