"""A test of location for one, paired and two samples with outliers."""
