"""Which rows of a sheet are hidden or filtered out. The reader of workbooks does not say."""

import io
import itertools
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def hidden_rows(content: bytes, place: int) -> list[range]:
    """Return the runs of one sheet's hidden rows, from 1. Excel's binary formats show none."""
    if not zipfile.is_zipfile(file := io.BytesIO(content)):
        return []
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        if "xl/workbook.xml" in names:
            return list(_of_excel(archive, place))
        return list(_of_open_document(archive, place)) if "content.xml" in names else []


def _of_excel(archive: zipfile.ZipFile, place: int) -> Iterator[range]:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    sheet = book.findall(".//{*}sheet")[place]
    key = next(value for name, value in sheet.items() if name.endswith("}id"))
    target = next(own.attrib["Target"] for own in relations if own.get("Id") == key)
    # Names within the archive need not match in case.
    wanted = target.lower().lstrip("./")
    paths = (name for name in archive.namelist() if name.lower().endswith(wanted))
    cells = b"".join(map(archive.read, itertools.islice(paths, 1)))
    if b"hidden" not in cells:
        return
    line = 0
    for _, element in ElementTree.iterparse(io.BytesIO(cells)):
        if element.tag.endswith("}row"):
            line = int(element.get("r", line + 1))
            if element.get("hidden") in ("1", "true"):
                yield range(line, line + 1)
            element.clear()


def _of_open_document(archive: zipfile.ZipFile, place: int) -> Iterator[range]:
    if b"visibility" not in (cells := archive.read("content.xml")):
        return
    table, line = ElementTree.fromstring(cells).findall(f".//{_TABLE}table")[place], 1
    for row in table.iter(f"{_TABLE}table-row"):
        run = range(line, line := line + int(row.get(f"{_TABLE}number-rows-repeated", 1)))
        if row.get(f"{_TABLE}visibility", "visible") != "visible":
            yield run
