"""The estimators, on batches: objectives, the solver, the choice of q, errors and flags."""
