"""The multivariate normal."""
