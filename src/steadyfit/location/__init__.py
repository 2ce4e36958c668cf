"""A test of location for one, paired and two samples with outliers."""

from steadyfit.location.procedure import location_test
from steadyfit.location.result import LocationTest

__all__ = ["LocationTest", "location_test"]
