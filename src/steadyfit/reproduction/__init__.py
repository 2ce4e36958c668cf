"""The tables and figures of both papers, recomputed through the public interface.

A part is a function from a `Study` to its exhibits. A new one is an entry in ``PARTS``.
"""

from collections.abc import Callable, Sequence

from steadyfit.reproduction import (
    algorithm,
    contamination,
    efficiency,
    nerve,
    newcomb,
    pak,
    regression,
)
from steadyfit.reproduction.exhibits import Exhibit
from steadyfit.reproduction.study import Study

PARTS: dict[str, Callable[[Study], Sequence[Exhibit]]] = {
    "Ferrari, Example 6.1 and Table 1": nerve.example_and_table_1,
    "Ferrari, Table 2 and Figure 5": newcomb.table_2_and_figure_5,
    "Ferrari, Table 3": contamination.table_3,
    "Ferrari, Table 4": efficiency.table_4,
    "Ferrari, Table 5": regression.table_5,
    "Ferrari, Table 6": regression.table_6,
    "Ferrari, Figure 1": algorithm.figure_1,
    "Ferrari, Figure 2": efficiency.figure_2,
    "Ferrari, Figure 3": efficiency.figure_3,
    "Ferrari, Figure 4": algorithm.figure_4,
    "Ferrari, Figure 6": efficiency.figure_6,
    "Pak, Table 1": pak.table_1,
    "Pak, worked example": pak.worked_example,
    "Pak, Figure 1": pak.figure_1,
    "Pak, Figure 2": pak.figure_2,
}
