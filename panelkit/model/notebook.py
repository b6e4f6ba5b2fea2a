"""A Jupyter notebook as the text of its cells. Each line keeps the number that it has in the file."""

import json
from typing import Any, NamedTuple

from panelkit.model.words import count, shortened

OUTPUT_LINES = 8  # for one cell
OUTPUT_COLUMNS = 200


class Line(NamedTuple):
    """A line as reviewers get it."""

    number: int  # in the file
    text: bytes
    cell: str = ""


class _String(str):
    """A string of the JSON text, which knows its line there."""

    line: int


def notebook_lines(data: bytes) -> list[Line] | None:
    """None where it is no notebook of format 4."""
    try:
        notebook = _parse(data.decode("utf-8-sig"))
        lines = []
        if kernel := notebook.get("metadata", {}).get("kernelspec", {}).get("name"):
            lines.append(_line(kernel.line, f"# kernel: {kernel}", ""))
        for number, cell in enumerate(notebook["cells"], 1):
            lines += _cell_lines(cell, f"cell {number}")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return lines


def _parse(text: str) -> Any:
    """Only the scanner that is written in Python lets us see where each string starts."""
    line, counted = 1, 0

    def parse_string(_: str, start: int, strict: bool) -> tuple[str, int]:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, start), start
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        string = _String(value)
        string.line = line
        return string, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


def _line(number: int, text: str, cell: str) -> Line:
    return Line(number, text.encode(errors="replace"), cell)


def _cell_lines(cell: dict[str, Any], name: str) -> list[Line]:
    start = cell["cell_type"].line
    source = _source_lines(cell["source"], name)
    title = " ".join(["# %%", cell["cell_type"], *cell.get("metadata", {}).get("tags", [])])
    lines = [_line(max(1, source[0].number - 1) if source else start, title.replace("\n", " "), name), *source]

    outputs = [f"[attachment {file}]" for file in cell.get("attachments") or ()]
    for output in cell.get("outputs", []):
        outputs += _output_text(output).splitlines()
    if len(outputs) > OUTPUT_LINES:  # the last line stays, as it may be an error
        outputs[OUTPUT_LINES - 2 : -1] = [f"[{count(len(outputs) - OUTPUT_LINES + 1, 'more line')}]"]
    for number, text in enumerate(outputs, start):
        lines.append(_line(number, f"#> {shortened(text, OUTPUT_COLUMNS)}", f"output of {name}"))
    return lines


def _source_lines(source: Any, cell: str) -> list[Line]:
    """Jupyter saves one string for each line. Other tools save one for the cell."""
    lines: list[Line] = []
    is_open = False  # whether the last line has not ended
    strings: list[Any] = [source] if isinstance(source, str) else source
    for string in strings:
        for text in string.encode(errors="replace").splitlines(keepends=True):
            if is_open:
                lines[-1] = lines[-1]._replace(text=lines[-1].text + text.rstrip(b"\r\n"))
            else:
                lines.append(Line(string.line, text.rstrip(b"\r\n"), cell))
            is_open = not text.endswith((b"\r", b"\n"))
    return lines


def _output_text(output: dict[str, Any]) -> str:
    if "ename" in output:
        return " ".join(f"{output['ename']}: {output['evalue']}".split())
    if "data" not in output:
        return "".join(output.get("text", ""))
    data = output["data"]
    named = "".join(f"[{kind}]\n" for kind in data if kind != "text/plain")
    return named + "".join(data.get("text/plain", ""))
