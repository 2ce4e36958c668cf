"""The public functions: each reads its input, and hands a model to the driver."""
