"""A key whose owner is already known takes a shorter way, which must judge as git does."""

from panelkit.git import receipts
from panelkit.git.receipts import Keys
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch


def test_later_signatures_of_a_key_are_checked_as_strictly_as_the_first(sealed, monkeypatch):
    sealed.need("ssh-keygen")
    work, key = sealed.init("work"), sealed.root / "key"
    sealed.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key, expect=0)
    work.git("config", "gpg.format", "ssh")
    work.git("config", "user.signingKey", key)
    monkeypatch.chdir(work.path)
    repo = Repo.discover()

    def signed(year):
        repo.env["GIT_COMMITTER_DATE"] = f"{year}-06-01T12:00:00Z"
        return receipts.open_envelope(repo, receipts.sign(repo, b"text\n"))

    first, second, late = signed(2020), signed(2021), signed(2023)
    edit = repo.objects.read(second.oid).replace(b"\ntext", b"\nother")
    altered = receipts.open_envelope(repo, repo.text("hash-object", "-w", "-t", "commit", "--stdin", input=edit))
    listed = f'# The team\n\nann valid-before="20220101" {key.with_suffix(".pub").read_text()}'
    with scratch(repo) as git:
        keys = Keys(git, listed, "")
        states = [keys.signature(envelope).state for envelope in (first, second, altered, late)]
        assert states == ["good", "good", "bad", "unknown"]
        assert keys._is_by(git, "ann", second)
