"""The cases of breadth.py, in sections."""

from cases import commands, real, small, tables, variables

SECTIONS = {
    "small": small.cases,
    "families": variables.families,
    "records": variables.records,
    "groups": variables.groups,
    "use": variables.use,
    "mixtures": variables.mixtures,
    "regression": tables.regressions,
    "formulas": tables.formulas,
    "curves": tables.curve_fits,
    "multivariate": tables.multivariate,
    "sklearn": tables.estimators,
    "commands": commands.cases,
    "columns": real.columns,
    "tables": real.regressions,
}
