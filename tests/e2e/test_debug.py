from panelkit.git.runner import Git

DEBUG = {"PANEL_DEBUG": "1"}


def test_the_log_tells_what_was_run_and_reused_but_nothing_of_the_change(box, repo):
    box.board("ann")
    repo.panel("install", expect=0)
    repo.commit({"hush.py": "hush = 1\n"}, "hush")
    first = repo.panel("review", env=DEBUG, expect=0)
    for line in ("panelkit.git: git diff-tree", "miss: the answer of ann", "panelkit.launch: started"):
        assert line in first.stderr
    assert "hush" not in first.stderr
    assert "panel debug" not in first.stdout

    again = repo.push("--dry-run", "origin", "HEAD", env=DEBUG, expect=0).stderr
    assert "hit: the answer of ann" in again
    assert "panelkit.launch" not in again

    quiet = repo.push(env={"PYTHONPROFILEIMPORTTIME": "1"}, expect=0).stderr
    imported = {line.rpartition("|")[2].strip() for line in quiet.splitlines()}
    assert "panelkit.spawn.debug" in imported
    assert not {"logging", "unidiff"} & imported
    assert "panel debug" not in quiet


def test_the_values_given_to_git_are_left_out(box, monkeypatch, caplog):
    monkeypatch.setenv("PANEL_DEBUG", "1")
    Git(box.root, box.env).call("-c", "http.extraHeader=hush", "log", "--grep=hush", "ab" * 20, "--", "hush")
    assert caplog.messages == ["git -c ... log --grep=... abababa -- ..."]
