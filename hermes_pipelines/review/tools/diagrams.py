"""Build box-and-arrow diagrams as draw.io XML, and as PNG if the draw.io CLI is installed."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.review.tools import commands

MAX_BOXES = 40
_WIDTH, _HEIGHT, _GAP = 220, 70, 50
_EXPORT_TIMEOUT_SECS = 60

DiagramEdge = tuple[int, int]


def build_drawio_xml(boxes: Sequence[str], arrows: Sequence[DiagramEdge]) -> bytes:
    if not 0 < len(boxes) <= MAX_BOXES:
        raise InvalidDataError(f"A diagram must have 1 to {MAX_BOXES} boxes.")
    if any(end not in range(len(boxes)) for arrow in arrows for end in arrow):
        raise InvalidDataError("Both ends of an arrow must be zero-based indexes into `boxes`.")
    document = Element("mxfile")
    root = SubElement(SubElement(SubElement(document, "diagram", name="1"), "mxGraphModel"), "root")
    SubElement(root, "mxCell", id="0")
    SubElement(root, "mxCell", {"id": "1", "parent": "0"})
    box_count_by_row: Counter[int] = Counter()
    for box_index, row in enumerate(_assign_rows(len(boxes), arrows)):
        # Without `html=1` in the style, draw.io renders the label as plain text.
        cell = {
            "id": f"box{box_index}",
            "value": boxes[box_index],
            "style": "rounded=1;whiteSpace=wrap;",
        }
        x, y = box_count_by_row[row] * (_WIDTH + _GAP), row * (_HEIGHT + _GAP)
        _add_cell(root, cell | {"vertex": "1"}, x=x, y=y, width=_WIDTH, height=_HEIGHT)
        box_count_by_row[row] += 1
    for arrow_index, (start, end) in enumerate(arrows):
        cell = {"id": f"arrow{arrow_index}", "source": f"box{start}", "target": f"box{end}"}
        _add_cell(root, cell | {"edge": "1", "style": "edgeStyle=orthogonalEdgeStyle;"}, relative=1)
    return bytes(tostring(document, encoding="utf-8"))


def export_png(diagram: bytes) -> bytes | None:
    """Convert `diagram` to PNG, or return None if the draw.io CLI is not on PATH."""
    if not (program := shutil.which("drawio") or shutil.which("draw.io")):
        return None
    with tempfile.TemporaryDirectory() as temp_directory:
        source, image = Path(temp_directory, "diagram.drawio"), Path(temp_directory, "diagram.png")
        source.write_bytes(diagram)
        options = ["--export", "--format", "png", "--output", str(image), str(source)]
        commands.run_subprocess([program, *options], Path(temp_directory), _EXPORT_TIMEOUT_SECS)
        return image.read_bytes()


def _add_cell(root: Element, attributes: dict[str, str], **geometry: int) -> None:
    cell = SubElement(root, "mxCell", attributes | {"parent": "1"})
    SubElement(
        cell,
        "mxGeometry",
        {key: str(value) for key, value in geometry.items()} | {"as": "geometry"},
    )


def _assign_rows(box_count: int, arrows: Sequence[DiagramEdge]) -> list[int]:
    """Assign each box a row below its predecessors. A cyclic graph becomes a single column."""
    predecessors = {
        box_index: [start for start, end in arrows if end == box_index]
        for box_index in range(box_count)
    }
    rows = [0] * box_count
    try:
        for box_index in TopologicalSorter(predecessors).static_order():
            rows[box_index] = max((rows[start] + 1 for start in predecessors[box_index]), default=0)
    except CycleError:
        return list(range(box_count))
    return rows
