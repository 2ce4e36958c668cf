"""A family whose parameters follow linear predictors."""
