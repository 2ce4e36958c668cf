"""``steadyfit reproduce``."""

from pathlib import Path
from typing import Annotated

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.progress import counted, stage

EXAMPLES = options.examples(
    "steadyfit reproduce",
    "steadyfit reproduce --nerve nerve.csv --out papers",
    "steadyfit reproduce --scale 0.1 --seed 7",
)

Nerve = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="The 799 nerve pulse intervals, for Ferrari's Table 1."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report and figures.")]
Scale = Annotated[
    float, typer.Option(metavar="FACTOR", help="Multiplies every number of replicates.")
]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the simulations.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Write into a folder that already holds files.")
]


def reproduce(
    nerve: Nerve = None,
    column: options.Column = None,
    out: Out = Path("reproduction"),
    scale: Scale = 1.0,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Recompute the tables and figures of Ferrari's and Pak's papers."""
    from steadyfit.cli.selection import open_table, select
    from steadyfit.reproduction import PARTS
    from steadyfit.reproduction.exhibits import Exhibit, Skipped, write_report
    from steadyfit.reproduction.nerve import check
    from steadyfit.reproduction.study import Study

    with checking_options():
        intervals = None
        if nerve is not None:
            table = open_table(nerve, options.Reading())
            chosen = select(table, [column] if column else [], options.Recording())
            intervals = chosen.values.collect()
            check(intervals)
        study = Study(scale, seed, intervals)
        if not overwrite and out.is_dir() and any(out.iterdir()):
            raise ValueError(f"{out} already holds files. Give another --out, or --overwrite.")
    out.mkdir(parents=True, exist_ok=True)

    exhibits: list[Exhibit] = []
    with stage("Reproducing"):
        for part in counted(PARTS.values(), "parts"):
            exhibits += part(study)
    report = write_report(exhibits, study, out)
    for exhibit in exhibits:
        if isinstance(exhibit, Skipped):
            output.tell(f"Skipped {exhibit.title}. {exhibit.note}")
    output.show(f"Wrote {report} and its figures.")
