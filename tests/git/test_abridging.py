"""Notebooks, Base64 and lock files are shown in a shorter form, under the line numbers of the files themselves."""

import base64
import json
import random

import pytest

from panelkit.git.diffs import parse_hunks
from panelkit.git.generated import GeneratedFiles
from tests.git.test_redacted import last
from tests.support.fakes import token


def picture(seed, size=60_000):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def notebook(*sources, seed=0, plots=1, indent=1):
    outputs = [{"output_type": "display_data", "data": {"image/png": picture(seed + n)}} for n in range(plots)]
    outputs.append({"output_type": "stream", "text": [f"step {n}\n" for n in range(50)]})
    outputs.append({"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": ["a long way"]})
    cells = [
        {"cell_type": "code", "execution_count": seed, "outputs": outputs, "source": source.splitlines(True)}
        for source in sources
    ]
    return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}, indent=indent) + "\n"


@pytest.fixture
def shown(inside, repo):
    def shown(before, after, **settings):
        repo.commit({"first.txt": "1\n", **before})
        repo.commit(after)
        return {diff.path: diff for diff in inside.view(repo, last(inside, repo), **settings).diffs()}

    return shown


def added(diff):
    """Line number to text."""
    lines = (line for hunk in parse_hunks(diff.hunks) for line in hunk)
    return {line.target_line_no: line.value.rstrip("\r\n") for line in lines if line.is_added}


def test_an_edit_with_its_plots_run_again_is_one_line_at_its_place_in_the_file(shown):
    before = notebook("import a\nx = 1", 'y = 2\nplot(x, "é")\nshow()', plots=14)
    after = notebook("import a\nx = 1", 'y = 2\nplot(y, "é")\nshow()', plots=14, seed=50)
    windows = "\ufeff" + after.replace("\n", "\r\n")
    diffs = shown({"n.ipynb": before, "w.IPYNB": before}, {"n.ipynb": after, "w.IPYNB": windows.encode()})
    [(number, text)] = added(diffs["n.ipynb"]).items()
    assert (text, "plot(y" in after.split("\n")[number - 1]) == ('plot(y, "é")', True)
    assert "@@ cell 2\n" in diffs["n.ipynb"].hunks and len(diffs["n.ipynb"].hunks) < 200
    assert diffs["w.IPYNB"].hunks == diffs["n.ipynb"].hunks


def test_a_new_notebook_is_its_cells_with_outputs_cut_short_and_secrets_masked(shown):
    sources = ["x = 1\n\ny = 2", f"log_in('{token()}')", f"logo = '{picture(9)}'"]
    diffs = shown({}, {"n.ipynb": notebook(*sources), "flat.ipynb": notebook(sources[0], indent=None)})
    hunks = diffs["n.ipynb"].hunks
    assert "cell 1\n+# %% code\n+x = 1\n+\n+y = 2\n" in hunks and "+log_in('[secret masked]')\n" in hunks
    assert "+#> [image/png]\n" in hunks and "+#> step 4\n+#> [45 more lines]\n+#> KeyError: 'x'\n" in hunks
    assert "+logo = '[Base64, 80 KB, " in hunks and len(hunks) < 1000
    assert "+x = 1\n+\n+y = 2\n" in diffs["flat.ipynb"].hunks
    assert ["on one line" in diffs[path].note for path in ("flat.ipynb", "n.ipynb")] == [True, False]


def test_a_notebook_that_does_not_parse_is_shown_as_it_is(shown):
    good = notebook("x = 1", plots=0)
    odd = {"conflict": "<<<<<<< ours\n" + good, "old": '{"worksheets": []}', "shape": '{"cells": [1]}', "list": "[]"}
    diffs = shown({"conflict.ipynb": good}, {f"{name}.ipynb": text for name, text in odd.items()})
    assert {path: (added(diff), diff.note) for path, diff in diffs.items()} == {
        f"{name}.ipynb": ({1: text.split("\n")[0]}, "") for name, text in odd.items()
    }


def test_long_base64_is_named_and_a_change_of_it_shows(shown):
    def page(seed, last_line):
        wrapped = base64.encodebytes(random.Random(seed).randbytes(5700)).decode()
        return f'<img src="data:image/png;base64,{picture(seed, 1_500_000)}" onload="go()">\n{wrapped}{last_line}\n'

    digits = "0123456789abcdef" * 100
    diffs = shown({"a.html": page(1, "old")}, {"a.html": page(2, "new"), "hex.txt": digits})
    lines = added(diffs["a.html"])
    assert lines[1].startswith('<img src="data:image/png;base64,[Base64, 2.0 MB, ') and lines[1].endswith('"go()">')
    assert (list(lines), lines[2][:14], lines[102]) == ([1, 2, 102], "[Base64, 8 KB,", "new")
    assert added(diffs["hex.txt"]) == {1: digits}


def npm(host="packages.example", version="1.0", count=1, **more):
    package = {"version": version, "resolved": f"https://{host}/x-{version}.tgz", **more}
    return json.dumps({"packages": {f"node_modules/x{n}": package for n in range(count)}}, indent=2)


FUNDED = {"funding": {"url": "https://forge.example/sponsors/x"}}
YARN = 'x@1:\n  version "1"\n  resolved "https://packages.example/x.tgz"\n'


def test_of_a_lock_file_only_the_lines_that_bring_a_new_host_are_shown(shown):
    files = {
        "bump/package-lock.json": (npm(), npm(version="2.0", deprecated="See https://blog.example", **FUNDED)),
        "bump/yarn.lock": (YARN, YARN.replace("x.tgz", "x2.tgz").replace("\n", "\r\n")),
        "bump/pnpm-lock.yaml": ("  x@1:\n", "  x@2:\n    deprecated: See https://blog.example\n"),
        "vendor/yarn.lock": (YARN, YARN.replace("packages", "other")),
        "a/package-lock.json": (npm(**FUNDED), npm("forge.example", "2.0", **FUNDED)),
        "mirror/package-lock.json": (npm(count=50), npm("mirror.example", count=50)),
        "escaped/package-lock.json": (npm(), npm().replace("https://packages", "https:\\u002f/other")),
        "plain/yarn.lock": (YARN, YARN.replace("https", "http")),
        "ssh/Gemfile.lock": ("GIT\n", "GIT\n  remote: git@forge.example:x/y.git\n"),
    }
    before, after = ({path: sides[n] for path, sides in files.items()} for n in (0, 1))
    diffs = shown(before, after, exclude=("*.lock", "package-lock.json", "pnpm-lock.yaml", "vendor/"))
    assert {path.split("/")[0]: len(added(diff)) for path, diff in diffs.items()} == {
        "a": 1,
        "mirror": 10,
        "escaped": 1,
        "plain": 1,
        "ssh": 1,
    }
    assert added(diffs["a/package-lock.json"]) == {5: '      "resolved": "https://forge.example/x-2.0.tgz",'}
    assert '"node_modules/x0"' in diffs["a/package-lock.json"].hunks


def test_no_spelling_of_a_new_host_passes_for_a_known_one(shown):
    addresses = [
        "https://packages.example,@other.example/x.tgz",
        "https://packages.example\t.other.example/x.tgz",
        "https:other.example/x.tgz",
        "\\x68ttps\\x3a//other.example/x.tgz",
        "deploy@other.example:x/y.git",
        "file:vendor/x.tgz",
    ]
    before = {f"{n}/yarn.lock": YARN for n in range(len(addresses))}
    after = {f"{n}/yarn.lock": YARN.replace("https://packages.example/x.tgz", url) for n, url in enumerate(addresses)}
    before |= {"flake.lock": '{"type": "gitlab"}', "package-lock.json": npm()}
    after |= {"flake.lock": '{"type": "gitlab",\n"host": "other.example"}', "package-lock.json": npm(resolved="o/x")}
    assert {path: len(added(diff)) for path, diff in shown(before, after).items()} == dict.fromkeys(after, 1)


def test_what_only_has_the_name_of_a_lock_file_is_shown(shown, inside, repo):
    names = ["com.example.lock/Door.java", "vendor/a.lock/b.py"]
    assert list(shown({}, dict.fromkeys(names, "open()\n"), exclude=("*.lock", "vendor/"))) == names[:1]
    (repo.path / "yarn.lock").symlink_to("elsewhere")
    repo.commit({"Cargo.lock": b"# " + b"\0\1" * 50 + b"\n" + YARN.encode()})
    diffs = inside.view(repo, last(inside, repo)).diffs()
    assert [diff.path for diff in diffs] == ["Cargo.lock", "yarn.lock"]


def test_nothing_that_can_run_hides_in_a_notebook(shown):
    def saved(*cells, **keys):
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4} | keys, indent=1)

    code, text = {"cell_type": "code", "source": ["a()\n"]}, {"cell_type": "markdown", "source": ["hidden()"]}
    noise = [{"output_type": "stream", "text": "step\n" * 9}]
    script = {"output_type": "display_data", "data": {"text/html": ["<SCRIPT>hidden()</SCRIPT>"]}}
    after = {
        "format3": saved(code, text, nbformat=3, worksheets=[{"cells": [{"input": "hidden()"}]}]),
        "key": saved(code, text, scripts={"start": "hidden()"}),
        "metadata": saved(code, text, metadata={"environment": {"dependencies": ["hidden()"]}}),
        "cell": saved(code | {"metadata": {"on_load": "hidden()"}}, text),
        "script": saved(code | {"outputs": [*noise, script, *noise]}, text),
        "lines": saved(code, text | {"attachments": {"\n\n\n\n\nhidden()": {}}}),
        "joined": saved(code | {"source": ["a()\n", "# %% markdown\n", "hidden()"]}),
        "run": saved(code | {"id": "7", "metadata": {"scrolled": True}}, text, metadata={"language_info": {"v": 3}}),
    }
    diffs = shown({f"{name}.ipynb": saved(code, text) for name in after}, {f"{n}.ipynb": t for n, t in after.items()})
    assert diffs.pop("run.ipynb").hunks == ""
    assert "not the start of a cell" in diffs.pop("joined.ipynb").hunks
    assert [path for path, diff in diffs.items() if "hidden()" not in "".join(added(diff).values())] == []


def test_only_the_value_is_left_out_of_wrapped_base64(shown):
    value = base64.encodebytes(random.Random(1).randbytes(5700)).decode().splitlines()
    command = "/opt/" + "a/" * 30 + "run"
    files = {
        "string.py": 'x = """\n' + "\n".join(value) + '"""\ncheck()\n',
        "quoted.c": "".join(f'  "{line}" \\\n' for line in value),
        "script.sh": "\n".join([*value[:50], command, *value[50:], ""]),
    }
    lines = {path: list(added(diff).values()) for path, diff in shown({}, files).items()}
    assert lines["string.py"][2:] == [f'{value[-1]}"""', "check()"]
    assert [(line[:11], line[-4:]) for line in lines["quoted.c"]] == [('  "[Base64,', ']" \\')]
    assert (len(lines["script.sh"]), lines["script.sh"][1]) == (3, command)


@pytest.mark.parametrize(
    ("attributes", "marked"),
    [(b"%s", {b"a.py"}), (b"%s#" + b"\0\1" * 50, set()), (b"\xff\xfe\n%s" + b"\n#" * 100, set())],
    ids=["plain", "as binary", "as UTF-16"],
)
def test_attributes_are_always_shown_and_mark_files_only_as_plain_text(shown, inside, repo, attributes, marked):
    assert list(shown({}, {".gitattributes": attributes % b"* linguist-generated\n"})) == [".gitattributes"]
    git = inside.view(repo, last(inside, repo)).git
    assert GeneratedFiles(git, "HEAD").among([b"a.py"]) == marked
