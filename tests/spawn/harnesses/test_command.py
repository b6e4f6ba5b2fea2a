import pytest

from panelkit.spawn import Seat
from panelkit.spawn.probe import probe
from tests.spawn.helpers import leg_of, sh


@pytest.mark.parametrize(
    ("script", "status", "cause"),
    [
        ("echo 'Unauthorized, usage limit' | tee /dev/stderr; echo AGREE", "OK", None),
        (r"printf '\377\376\nAGREE'", "OK", None),
        ("true", "EMPTY", "empty"),
        ("echo AGREE; exit 1", "ERROR", "crashed"),
        ("echo AGREE; kill -9 $$", "ERROR", "crashed"),
        ("echo 'An unauthorized user can pay'; exit 1", "ERROR", "crashed"),
        ("echo 'unknown option -x' >&2; exit 2", "ERROR", "crashed"),
        ("echo 'Not logged in' >&2; exit 1", "DEGRADED", "logged_out"),
        ("yes AGREE", "ERROR", "flooded"),
        ("yes AGREE | head -n 400000", "ERROR", "flooded"),
    ],
)
def test_success_is_a_clean_exit_and_a_verdict(script, status, cause):
    leg = leg_of(sh(script))
    assert (leg.status, leg.cause) == (status, cause)


def test_a_reviewer_that_hangs_is_ended():
    leg = leg_of(sh("sleep 600", timeout=0.1))
    assert (leg.status, leg.detail, leg.outage) == ("TIMEOUT", "no answer within 0.1 s", True)


def test_it_is_told_its_seat_and_given_its_args():
    seat = sh("echo $PANEL_SEAT $PANEL_MODEL $PANEL_EFFORT $0; echo AGREE", name="n", model="m", args=["extra"])
    assert leg_of(seat).text == "n m high extra\nAGREE\n"


def test_a_missing_program_is_an_outage_but_a_broken_one_is_not(tmp_path):
    program = tmp_path / "review"
    seat = Seat("command", command=[str(program)])
    assert (leg_of(seat).status, probe(seat).problem) == ("UNAVAILABLE", f"{program} does not exist")
    program.write_text("#!/no/such/shell\n")
    assert "chmod +x" in leg_of(seat).remedy
    program.chmod(0o755)
    leg = leg_of(seat)
    assert (leg.status, leg.outage) == ("ERROR", False)
    assert "#!" in leg.remedy


def test_a_probe_does_not_run_it(box):
    found = probe(sh(f"touch {box.root}/ran"))
    assert (found.path, found.problem, found.confined) == (str(box.bin / "sh"), None, False)
    assert not (box.root / "ran").exists()
