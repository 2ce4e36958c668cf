"""Every command that the manual or a help page shows runs, on a file with the columns it names."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command
from typer.testing import CliRunner

from steadyfit.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"
PROGRAM = get_command(app)
# A line of a block, or a span of code, that gives a command something to work on.
START, NAMES = r"(?:^(?:\$ |  )?(?:cat \S+ \| )?|`)", "|".join(PROGRAM.commands)
COMMAND = re.compile(rf"{START}steadyfit ((?:{NAMES}) [^`\n]+|demo)", re.MULTILINE)
PAGES = {page.stem: page.read_text(encoding="utf-8") for page in sorted(DOCS.rglob("*.md"))}
PAGES |= {f"{name} --help": own.epilog or "" for name, own in PROGRAM.commands.items()}
PAGES["--help"] = PROGRAM.epilog
COMMANDS = {name: COMMAND.findall(text.replace("\\\n", "")) for name, text in PAGES.items()}


def columns(n=120):
    rng = np.random.default_rng(0)
    sizes = "latency life ms hours h height weight price area bytes creatinine lead loss years age"
    table = {name: rng.lognormal(4, 0.3, n) for name in sizes.split()}
    for name in ("machine", "server", "sex", "district", "supplier", "compound", "enzyme"):
        table[name] = rng.choice(["a", "b"], n)
    for name in ("dose", "time", "conc", "volts"):
        table[name] = rng.uniform(0.1, 8, n)
    table["response"] = 10 / (1 + (2 / table["dose"]) ** 2) + rng.normal(0, 0.2, n)
    table["rate"] = 5 * table["conc"] / (1 + table["conc"]) + rng.normal(0, 0.1, n)
    table["clicks"] = rng.poisson(5 + 200 * np.exp(-table["time"]))
    table["celsius"], table["failed"] = rng.choice([130, 150], n), 1 * (rng.random(n) < 0.8)
    table["patients"], table["cured"] = np.full(n, 20), rng.binomial(20, 0.4, n)
    table["count"], table["paid"] = rng.poisson(4, n), 3000 + rng.exponential(3000, n)
    table["visits"] = rng.negative_binomial(3, 0.3, n) * (rng.random(n) < 0.7)
    table["rain"] = 25 + rng.exponential(10, n)
    return pd.DataFrame(table)


def make(name):
    """Write the file that a command reads. Some are meant to have only one column."""
    path, table = Path(name.replace("*", "1")), columns()
    alone = {"times": "ms", "errors": "response", "visits": "visits", "rain": "rain"}
    table = table[[alone[path.stem]]] if path.stem in alone else table
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".xlsx":
        table.to_excel(path, sheet_name="March", index=False)
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    else:
        table.to_csv(path, index=False)


def test_the_commands_are_found():
    assert len(COMMANDS["command-line"]) >= 11 and len(COMMANDS["fit --help"]) >= 11
    assert len(COMMANDS["life-test"]) == len(COMMANDS["latency"]) == 1


@pytest.mark.parametrize("page", [name for name, found in COMMANDS.items() if found])
def test_each_command_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in COMMANDS[page]:
        name, *words = shlex.split(command)
        if name == "reproduce":
            # It takes a minute, and has tests of its own.
            PROGRAM.commands[name].make_context(name, words)
            continue
        if words[:1] not in ([], ["-"], ["--help"]):
            make(words[name == "check"])
        counts = columns()["count"].to_csv(index=False)
        result = CliRunner().invoke(app, [name, *words], counts, catch_exceptions=False)
        assert result.exit_code == 0, (command, result.stderr)
