from panelkit.bundle.rendering import file_list
from panelkit.bundle.splitting import split
from panelkit.model.change import FileChange, FileDiff


def moved(old, new, **fields):
    return FileDiff(path=new, status="renamed", old_path=old, **fields)


def test_exact_renames_are_summed_up_and_every_other_rename_is_shown():
    many = [moved(f"src/m{n // 100}/T{n}.java", f"lib/m{n // 100}/T{n}.java") for n in range(3000)]
    others = [
        moved("src/ci.yml", ".github/workflows/ci.yml"),
        moved("src/a.py", "lib/b.py"),
        moved("src/run.sh", "lib/run.sh", note="executable"),
        moved("src/edited.py", "lib/edited.py", hunks="@@ -1 +1 @@\n-a\n+b\n"),
    ]
    [[summary, *rest]] = split([*many, *others], 1000)
    assert (
        summary.text == "# renamed, with no change of content: 3,000 files from src/ to lib/, such as lib/m0/T0.java\n"
    )
    assert [piece.path for piece in rest] == [diff.path for diff in others]


def test_a_long_list_of_files_is_counted_by_the_deepest_folders_that_fit():
    files = [FileChange(path=f"src/m{n // 1000}/p{n // 2}/T{n}.java", reviewed=True) for n in range(3000)]
    assert file_list(files, 200_000) == [f"modified 1,000 files under src/m{n}/" for n in range(3)]


def test_the_list_stays_short_however_many_folders_there_are():
    files = [FileChange(path=f"{'long' * 20}{n}/f", reviewed=n % 2 == 0, why="binary") for n in range(6000)]
    lines = file_list(files, 20_000)
    assert len("\n".join(lines)) < 3000
    assert lines[0] == "modified 3,000 files under ./"
