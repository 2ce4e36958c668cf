"""How a fit ended."""

import enum


class Status(enum.IntEnum):
    """A fit's most important diagnostic. From ``TOO_FEW_VALUES`` on there are no estimates."""

    OK = 0
    LONG_TAIL = enum.auto()
    SECOND_POPULATION = enum.auto()
    TAIL_SET_ASIDE = enum.auto()
    AT_A_LIMIT = enum.auto()
    MOSTLY_TIES = enum.auto()
    SPIKE = enum.auto()
    FITS_A_MINORITY = enum.auto()
    TOO_NARROW = enum.auto()
    EDGE_HIDDEN = enum.auto()
    EXACT_FIT = enum.auto()
    UNEQUAL_SCATTER = enum.auto()
    NOT_IDENTIFIED = enum.auto()
    AT_A_BOUND = enum.auto()  # that the user set
    SIGMA_TOO_SMALL = enum.auto()
    LACK_OF_FIT = enum.auto()
    TOO_FEW_VALUES = enum.auto()
    CONSTANT = enum.auto()
    OUTSIDE_SUPPORT = enum.auto()
    COLLAPSED = enum.auto()
    NOT_CONVERGED = enum.auto()
    # Codes from here on also say which of the family's bounds was reached.
    AT_A_BOUNDARY = enum.auto()

    @classmethod
    def _missing_(cls, value: object) -> "Status":
        return cls.AT_A_BOUNDARY

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")
