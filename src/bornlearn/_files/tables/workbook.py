"""A sheet of an xlsx workbook as rows of text, like those of a CSV file."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from bornlearn._checks import check_limit
from bornlearn._reading import FilePath

MAX_WORKBOOK_BYTES = 2**29
MAX_WORKBOOK_CELLS = 2 * 10**7
"""The most cells, empty or not, in the rectangle from A1 to a sheet's last value."""

# Cells that close at once (<c r="A9"/>) carry only a style, and take no memory.
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,9})(\d{1,15})["'][^<>]*+(?<!/)>""")
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)


def sheet_rows(
    raw: bytes, path: FilePath, sheet: str | None, notes: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """Each row's number and cells. ``notes`` is told which sheet was read."""
    try:
        _check_size(raw, path)
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        name = _first_table(book) if sheet is None else _named(book.sheet_names, sheet, path)
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
    except _DAMAGE as error:
        raise ValueError(f"{path}: is not a readable xlsx workbook: {error}") from error
    if sheet is None and len(book.sheet_names) > 1:
        notes.append(f"Read sheet {name!r}; --sheet chooses another.")
    return enumerate((list(map(_cell_text, row)) for row in rows), 1)


def _check_size(raw: bytes, path: FilePath) -> None:
    """The workbook reader aborts the process when memory runs out, so measure first."""
    way_out = "save the sheet as CSV"
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise ValueError(f"{path}: is a zip archive but no xlsx workbook; unpack it")
        size = sum(member.file_size for member in archive.infolist())
        check_limit(f"{path}: the unzipped size in bytes", size, MAX_WORKBOOK_BYTES, way_out)
        for name in filter(re.compile("xl/worksheets/").match, archive.namelist()):
            letters, height = {b"A"}, 0
            for cell in _CELL.finditer(archive.read(name)):
                letters.add(cell[1])
                height = max(height, int(cell[2]))
            width = max(sum((c & 31) * 26**i for i, c in enumerate(x[::-1])) for x in letters)
            check_limit(f"{path}: the number of cells", width * height, MAX_WORKBOOK_CELLS, way_out)


def _first_table(book: CalamineWorkbook) -> str:
    """The first visible sheet with several rows and columns, which passes over a cover page."""
    shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
    if len(shown) < 2:
        return (shown or book.sheet_names or [""])[0]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
    return max(sheets, key=lambda sheet: min(sheet.height, sheet.width, 2)).name


def _named(names: list[str], wanted: str, path: FilePath) -> str:
    known = {str(i): name for i, name in enumerate(names, 1)}
    known |= {name.strip().casefold(): name for name in names}
    if wanted.strip().casefold() not in known:
        raise ValueError(f"{path}: sheet must be one of {', '.join(names)}, got {wanted!r}")
    return known[wanted.strip().casefold()]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float | int) and not isinstance(cell, bool):
        # Spreadsheets keep 15 digits. An exponent stops longer numbers from passing as outcomes.
        return f"{cell:.17e}" if abs(cell) >= 1e15 else repr(cell).removesuffix(".0")
    return str(cell)
