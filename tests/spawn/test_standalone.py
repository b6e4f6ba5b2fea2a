import ast
import shutil
import sys
from pathlib import Path

import pytest

import panelkit.spawn
from panelkit.spawn.harnesses import Harness, Harnesses
from panelkit.spawn.seats import HARNESSES

FOLDER = Path(panelkit.spawn.__file__).parent


def test_a_copy_of_the_folder_works_under_another_name_with_nothing_installed(box):
    shutil.copytree(FOLDER, box.root / "vendored")
    source = "from vendored import *; seat = Seat('command', command=['printf', 'AGREE'])\n"
    source += "print(invoke_board(Board('b', [seat]), 'x').legs[0].verdict)"
    assert box.run(sys.executable, "-S", "-c", source, expect=0).stdout == "AGREE\n"


def test_it_imports_only_the_standard_library_and_httpx():
    nodes = [node for path in FOLDER.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"httpx"}


def test_building_a_board_loads_none_of_the_launch_machinery(box):
    source = "import sys; from panelkit.spawn import seats, LegResult\n"
    source += "seats.validate_board(seats.builtin_board('code-review', [])); print(*sys.modules)"
    loaded = box.run(sys.executable, "-c", source, expect=0).stdout.split()
    assert not {"subprocess", "httpx", "concurrent.futures", "panelkit.spawn.harnesses"} & set(loaded)


@pytest.mark.parametrize("name", HARNESSES)
def test_every_line_of_the_table_loads(name):
    assert isinstance(Harnesses()(name), Harness)
