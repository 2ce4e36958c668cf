"""The one driver, what it asks of a model, and the solver."""
