import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process
from tests.support.sandbox import wait_for

ADVISE = """
who = os.environ["PANEL_SEAT"]
if "Write the synthesis" in prompt:
    print(f"All told, says {who}, keep one table.\\n\\nOmissions: nobody measured it.")
else:
    print(f"{who} would keep refunds in the table of charges, as they share a key.")
"""


@pytest.fixture
def advised(box, repo):
    box.board("ann", "bob")
    for seat in ("ann", "bob"):
        box.script(seat, ADVISE)
    return in_process(repo)


def asked(repo, *args, **options):
    return json.loads(repo.panel("ask", "--format", "json", *args, **options).stdout)


def test_each_seat_answers_alone_and_the_run_is_kept(box, advised):
    done = advised.panel("ask", "One table", "or two?", expect=0)
    assert "ann would keep refunds" in done.stdout and "bob would keep refunds" in done.stdout
    assert "asking ann, bob" in done.stderr
    [prompt] = box.prompts("bob")
    assert prompt.endswith("One table or two?") and "ann would" not in prompt

    run = advised.last()
    assert (run["outcome"], run["change"]["kind"]) == ("pass", "question")
    assert "they share a key" in Path(run["artifacts"], "legs/ann/reply.md").read_text()
    assert "advice  ask: One table or two?" in advised.panel("log").stdout
    stats = json.loads(advised.panel("stats", "--format", "json").stdout)
    assert (stats["runs"], stats["questions"], stats["seats"]) == (0, 1, [])


def test_failed_seats_are_named_and_what_they_printed_is_no_advice(box, advised):
    box.board("ann", "bob", "cat")
    box.script("bob", "print('API Error: 529 the service is overloaded, please try again in a while')")
    box.script("cat", "print('I was about to give you a long and thoughtful answer when'); sys.exit(1)")
    run = asked(advised, input="\ufeffOne table?\r\n", expect=3)
    assert box.prompts("ann")[0].endswith("\n\nOne table?")
    assert [(leg["status"], bool(leg["prose"])) for leg in run["legs"]] == [
        ("OK", True),
        ("DEGRADED", False),
        ("ERROR", False),
    ]
    assert "bob gave no usable answer" in run["summary"] and "cat gave no usable answer" in run["summary"]
    assert "no push, merge or review has failed" in advised.panel("override", "--reason", "why not", expect=2).stderr


def test_seats_read_what_is_staged_less_secrets_and_private_files(box, advised):
    advised.commit({"keys.py": f'TOKEN = "{token()}"\n', ".env": "PLAIN=1\n"})
    advised.stage({"staged.py": "x = 1\n"})
    advised.write({"draft.md": "An untracked draft.\n"})
    box.board("ann")
    box.script("ann", "print(sorted(os.listdir('tree')), open('tree/keys.py').read())")
    [leg] = asked(advised, "Is this sound?", "--file", "draft.md", expect=0)["legs"]
    assert leg["prose"] == "['app.py', 'keys.py', 'staged.py'] TOKEN = \"[secret masked]\""
    assert "## Attached: draft.md\n\n```text\nAn untracked draft." in box.prompts("ann")[0]


def test_a_secret_in_the_question_reaches_neither_a_seat_nor_the_store(box, advised):
    done = advised.panel("ask", f"Why is {token()} refused?", expect=1)
    assert box.calls() == 0 and "a secret in what you asked" in done.stdout
    kept = "".join(path.read_text() for path in advised.store.rglob("*") if path.is_file())
    assert token()[8:] not in kept + done.stdout + done.stderr


def test_deep_deals_out_slices_and_names_those_that_went_unanswered(box, advised):
    box.board("ann", "bob", "cat")
    box.script("ann", "sys.exit(1)")
    box.script("cat", ADVISE)
    run = asked(advised, "--deep", "One table?", expect=3)
    assert [leg["seat"] for leg in run["legs"]] == ["ann", "bob", "cat", "bob (synthesis)"]
    first, synthesis = box.prompts("bob")
    assert "The options" in first and "The risks" not in first and "The risks" in box.prompts("cat")[0]
    assert "cat would keep refunds" in synthesis and "went unanswered\n\nThe facts" in synthesis
    assert run["notices"] == ["Nobody answered on the facts and the way there."]


def test_the_budget_is_counted_between_the_slices_and_the_synthesis(box, advised):
    box.board("ann", "bob", budget_tokens=2000)
    box.script("bob", "print('A long answer. ' * 400)")
    run = asked(advised, "--deep", "One table?", expect=3)
    assert (run["reason"], box.calls()) == ("budget", 2)
    assert all(leg["prose"] for leg in run["legs"])


@pytest.mark.parametrize(
    ("args", "stdin", "said"),
    [
        ((), " \n", "there is no question"),
        (("--file", "absent.md"), "", "cannot read absent.md"),
        (("-",), "x" * 200_001, "larger than 200 KB"),
    ],
    ids=["empty", "absent", "huge"],
)
def test_bad_input_is_refused_before_any_call(box, advised, args, stdin, said):
    assert said in advised.panel("ask", *args, input=stdin, expect=2).stderr
    assert box.calls() == 0


def test_an_interrupt_ends_the_seats_and_keeps_what_was_answered(box, advised):
    box.script("bob", "open(f'{folder}/pid', 'w').write(str(os.getpid())); time.sleep(100)")
    with subprocess.Popen(["git-panel", "ask", "One table?"], cwd=advised.path, env=box.env) as process:
        pid = int(wait_for(lambda: "".join(path.read_text() for path in box.seats.glob("bob/pid"))))
        runs = advised.store / "runs"
        wait_for(lambda: list(runs.glob("*/legs/ann/reply.md")))
        process.send_signal(signal.SIGTERM)
    assert process.returncode == 130
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.parametrize(("link", "target"), [(".env", "local.cfg"), ("notes.txt", "../.env")])
def test_a_file_is_private_under_any_of_its_names(box, advised, link, target):
    advised.write({target: "HOST=inner\n"})
    (advised.path / link).symlink_to(target)
    assert "is `private`" in advised.panel("ask", "--file", link, "Is this sound?", expect=2).stderr
    assert box.calls() == 0
