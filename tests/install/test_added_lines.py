"""Lines that people and other tools add to our hooks keep running, through `install` and `uninstall`."""

import shlex

import pytest

from tests.support.hooked import script
from tests.support.sandbox import FIXTURES


def edit(hook, old, new):
    assert old in hook.read_text()
    hook.write_text(hook.read_text().replace(old, new, 1))


def append(hook, line):
    hook.write_text(f"{hook.read_text()}{line}\n")


def ran_by_a_push(hooked):
    hooked.push()
    return [line.split()[0] for line in hooked.calls()]


@pytest.mark.parametrize("earlier", [[], ["old"]])
def test_lines_at_the_top_and_the_end_run_before_and_after_the_review(hooked, earlier):
    hook = hooked.hooks / "pre-push"
    if earlier:
        script(hook, f"{hooked.logger('old')}\nexit 0")
    hooked.install()
    edit(hook, "#!/bin/sh\n", f"#!/usr/bin/env bash\nexport NAME=late\necho top >> {hooked.log}\n")
    append(hook, f"if true; then\n{hooked.logger('$NAME')}\nfi")
    edited = hook.read_text()

    assert hooked.install()["pre-push"].fires
    assert hook.read_text() == edited
    told = hooked.push()
    assert hooked.calls() == ["top", *(f"{name} {told}" for name in (*earlier, "panel hook pre-push", "late"))]
    hooked.refusal.touch()
    hooked.push(expect=1)
    assert hooked.calls("late") == []

    hooked.uninstall()
    assert ran_by_a_push(hooked) == ["top", *earlier, "late"]
    assert hook.read_text().startswith("#!/bin/sh" if earlier else "#!/usr/bin/env bash")


@pytest.mark.parametrize("release", ["format-1", "format-2-pre-push"])
def test_an_upgrade_keeps_them_and_one_that_took_the_refs_moves_behind_the_review(hooked, release):
    released = (FIXTURES / "shims" / release).read_text().replace("PROGRAM", shlex.quote(str(hooked.program)))
    hook = script(hooked.hooks / "pre-push", "")
    hook.write_text(released)
    edit(hook, "options=''\n", f"options=''\necho set >> {hooked.log}\n")
    edit(hook, '\nrun_panel "$@"', f'\nread ref rest; echo $ref >> {hooked.log}\nrun_panel "$@"')
    append(hook, f"echo end >> {hooked.log}")
    hooked.install()
    assert ran_by_a_push(hooked) == ["set", "panel", "HEAD", "end"]


@pytest.mark.parametrize("changed", ['run_panel "$@" || true', 'if [ -z "$SKIP" ]; then\n  run_panel "$@"\nfi'])
def test_an_edit_of_our_own_code_is_kept_as_a_comment(hooked, changed):
    hooked.install()
    edit(hooked.hooks / "pre-push", '\nrun_panel "$@"\n', f"\n{changed}\n")
    hooked.install()
    hooked.assert_gates()
    hooked.uninstall()
    assert all(line in (hooked.hooks / "pre-push").read_text() for line in changed.splitlines())
    hooked.push()


def test_a_function_that_was_put_among_ours_still_runs(hooked):
    hooked.install()
    hook = hooked.hooks / "pre-push"
    edit(hook, "\n# The hook that was", f"\nlint() {{\n\techo lint >> {hooked.log}\n}}\n\n# The hook that was")
    append(hook, "lint")
    hooked.install()
    assert ran_by_a_push(hooked) == ["panel", "lint"]


def test_lines_that_an_earlier_hook_cannot_take_are_set_aside_and_named(hooked):
    script(hooked.repo.path / "check", hooked.logger("old"))
    (hooked.hooks / "pre-push").symlink_to("../../check")
    hooked.install()
    append(hooked.hooks / "pre-push", "make lint")
    said = hooked.repo.panel("uninstall", expect=0).stdout
    aside = hooked.hooks.parent / "hooks.before-panel/pre-push.replaced-1"
    assert str(aside) in said
    assert aside.read_text() == "#!/bin/sh\nmake lint\n"
    assert ran_by_a_push(hooked) == ["old"]


def test_a_tool_that_moved_our_hook_and_calls_it_leaves_the_earlier_one_running(hooked):
    script(hooked.hooks / "pre-push", hooked.logger("old"))
    hooked.install()
    (hooked.hooks / "pre-push").rename(hooked.hooks / "pre-push.local")
    script(hooked.hooks / "pre-push", 'exec "$0.local" "$@"')
    hooked.install()
    hooked.assert_gates("old")
