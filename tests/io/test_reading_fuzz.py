"""Random tables, written in random ways, give their own values or one of our errors."""

import contextlib
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from steadyfit import DataError
from steadyfit.io import read_table, text
from steadyfit.io.choice import only_numeric

LABELS = ["Köln", "a b", "a,b", "c;d", 'say "hi"', "two\nlines", "#3", "NA", "x|y", "€", "Oslo"]
SPOILT = ["oops", "#DIV/0!", "<0.5", "1.2.3", "12:30", "5-", "0x1F", "1_000", "3 furlongs"]


class Written:
    """A random table: its text, and what that text means."""

    def __init__(self, seed, *, spoil=False):
        self.rng = rng = random.Random(seed)
        self.separator, self.mark = rng.choice(",,;\t| "), rng.choice("..,")
        self.quote_all, self.grouped = rng.random() < 0.2, rng.random() < 0.2
        self.unit = rng.choice(["", "", "", "", "%", " ms", " days"])
        self.digits, scale = rng.choice([0, 1, 2, 4]), rng.choice([1, 100, 10**5])
        # Without decimals, 12,345 cannot be told from a number with three of them.
        self.grouped &= self.digits > 0
        names = rng.sample(["id", "site", "value"], 3)
        names = [name for name in names if name == "value" or rng.random() < 0.7]
        joint = self.separator + " " * (self.separator != "\t" and rng.random() < 0.15)
        end = self.separator * (self.separator in ",;" and rng.random() < 0.1)
        lines = rng.choice([[], [], ["Report for March", ""], ["# made by a logger"]])
        lines.append(joint.join(map(self.cell, names)) + end)
        size = rng.choice([8, 30, 30, 450])
        bad = rng.randrange(1, size) if spoil else None
        self.values, self.labels, self.lines = [], [], []
        for row in range(size):
            if row and rng.random() < 0.04:
                lines.append(rng.choice(["", "  ", "# a note"]))
            value = (
                round(rng.gauss(0, scale), self.digits) if row < 4 or rng.random() < 0.9 else None
            )
            cells = {"id": str(row), "site": rng.choice(LABELS), "value": self.number(value)}
            if row == bad:
                cells["value"] = rng.choice(SPOILT)
            self.values.append(np.nan if value is None else value)
            self.labels.append(cells["site"])
            self.lines.append(len(lines) + 1)
            lines += (joint.join(self.cell(cells[name]) for name in names) + end).split("\n")
        if names[0] != "value" and rng.random() < 0.3:
            cells = dict.fromkeys(names, "-") | {names[0]: "Total", "value": self.number(7)}
            lines.append(joint.join(map(self.cell, cells.values())) + end)
        ending = rng.choice(["\n", "\n", "\r\n", "\r"])
        self.names, self.text = names, ending.join(lines) + ending * rng.randrange(3)
        self.content = self.text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))

    def number(self, value):
        if value is None:
            return self.rng.choice(["NA", "n/a", "null"])
        digits = f"{value:{',' * self.grouped}.{self.digits}f}"
        swapped = digits.translate(str.maketrans(",.", ".,")) if self.mark == "," else digits
        return swapped + self.unit

    def cell(self, text):
        needs = self.quote_all or any(sign in text for sign in f'{self.separator}"\n')
        return '"' + text.replace('"', '""') + '"' if needs else text


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100)
    monkeypatch.setattr(text, "END_BYTES", 60)

    def read(content):
        (tmp_path / "data").write_bytes(content)
        return read_table(tmp_path / "data", n_jobs=1)

    return read


def test_well_formed_tables_are_read_rightly_or_refused(read):
    seeds, right = range(300), 0
    for seed in seeds:
        written = Written(seed)
        with contextlib.suppress(DataError):
            table = read(written.content)
            assert_array_equal(table.numbers("value"), written.values, err_msg=f"seed {seed}")
            assert table.lines().tolist() == written.lines, seed
            assert only_numeric(table) == "value", seed
            if "site" in written.names:
                labels = [label.replace("\r", "") for label in table.labels("site")]
                assert labels == written.labels, seed
            right += 1
    assert right > 0.9 * len(seeds)


def test_a_spoilt_cell_is_never_read_as_a_number(read):
    for seed in range(150):
        with pytest.raises(DataError):
            read(Written(seed, spoil=True).content).numbers("value")
            pytest.fail(f"seed {seed}")


def test_damaged_bytes_raise_only_our_errors(read):
    refused = 0
    for seed in range(300):
        written = Written(seed)
        rng, content = written.rng, bytearray(written.content)
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(content) + 1)
            noise = bytes(rng.choices(b'",;\t \r\n#\0\xff\x81.-e1', k=rng.randrange(4)))
            content[place : place + rng.choice([0, 1, 5, 10**6])] = noise
        try:
            table = read(bytes(content))
            assert len(table.numbers(only_numeric(table))) == len(table.lines()), seed
        except DataError as error:
            refused += 1
            assert "data" in str(error), seed
    assert 0 < refused < 300
