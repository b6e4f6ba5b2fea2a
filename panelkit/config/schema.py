"""The configuration's keys. The descriptions go into the JSON Schema that editors read."""

from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from panelkit.spawn.seats import Seat

LOCK_FILES = (
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "packages.lock.json",
    "pnpm-lock.yaml",
    "pylock.toml",
    "go.sum",
    "Package.resolved",
    ".terraform.lock.hcl",
)
RULES_NAMES = ("REVIEW.md", "AGENTS.md", "CLAUDE.md", "GEMINI.md")
GUIDELINES = (
    "REVIEW.md",  # the next pattern covers it, but the first release looks for this very entry in a receipt
    *(f"**/{name}" for name in RULES_NAMES),
    ".github/copilot-instructions.md",
    ".github/instructions/",
    ".cursor/rules/",
)

Mode = Literal["block", "warn"]
Stage = Literal["commit", "push"]
Server = Literal["review", "verify"]
Effort = Literal["low", "medium", "high", "max"]
Auth = Literal["subscription", "api_key"]
Words = tuple[str, ...]
Positive = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]


def doc(text: str) -> Meta:
    return Meta(description=text)


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class SeatTable(Table, frozen=True, kw_only=True):
    """One reviewer."""

    harness: Annotated[str, doc("The way to reach the model, such as codex, claude, gemini or command.")]
    name: Annotated[str, doc("Defaults to the harness, numbered on a collision.")] = ""
    model: Annotated[str | None, doc("Defaults to the CLI's own.")] = None
    effort: Effort = "high"
    lens: Annotated[str | None, doc("Free text for this seat's instructions, such as 'security'.")] = None
    vendor: Annotated[str | None, doc("Defaults to that of the model, else of the harness.")] = None
    auth: Annotated[Auth, doc("Only api_key hands the seat a key.")] = "subscription"
    url: Annotated[str | None, doc("The endpoint or gateway.")] = None
    key_env: Annotated[str | None, doc("The name of the variable that holds the key.")] = None
    command: Annotated[Words, doc("For the command harness: prompt on stdin, reply on stdout.")] = ()
    args: Annotated[Words, doc("Added to the CLI's arguments.")] = ()
    env: Annotated[dict[str, str], doc("Variables to set.")] = {}
    pass_env: Annotated[Words, doc("Names of variables to hand on.")] = ()
    timeout: Annotated[Seconds | None, doc("Seconds. By default it grows with the bundle.")] = None
    optional: Annotated[bool, doc("Its outage only warns; its DISAGREE still blocks.")] = False
    proof: Annotated[bool | None, doc("Must an approval quote the bundle code? On for all but command.")] = None
    reads_files: Annotated[bool | None, doc("Can it read its working folder? If so, later rounds send less.")] = None
    fallback: Annotated[str | None, doc("harness[:model][@effort], asked only on an outage.")] = None


def written_seat(table: SeatTable) -> Seat:
    """A seat as its table has it, with relative paths left as they are."""
    fallback = replace(Seat.parse(table.fallback), lens=table.lens, timeout=table.timeout) if table.fallback else None
    return Seat(**{**asdict(table), "fallback": fallback})


class BoardTable(Table, frozen=True, kw_only=True):
    """A named list of seats."""

    seats: tuple[SeatTable, ...]


class Check(Table, frozen=True, kw_only=True):
    """A command that must pass, in a checkout of the change, before any seat is asked."""

    name: str
    run: Annotated[Words, Meta(min_length=1), doc("The program and its arguments.")]
    link: Annotated[Words, doc("Ignored folders that the checkout borrows from the work tree.")] = ()
    timeout: Annotated[Seconds, doc("Seconds.")] = 600
    paths: Annotated[Words, doc("gitignore patterns. If given, it runs only for a change that touches them.")] = ()


class Rule(Table, frozen=True, kw_only=True):
    """The board for some files. A file takes the last rule that matches it, else the top-level board."""

    paths: Annotated[Words, Meta(min_length=1), doc("gitignore patterns.")]
    board: Annotated[str | None, doc("Defaults to the top-level board.")] = None
    min_vendors: Annotated[Positive | None, doc("Defaults to the top-level one, as far as the board allows.")] = None


class ReproTable(Table, frozen=True, kw_only=True):
    """Running, in a sandbox, the scripts with which reviewers show their findings."""

    enabled: Annotated[bool, doc("Ask for scripts and run them in every review that has findings.")] = False
    link: Annotated[Words, doc("Ignored folders that the checkout borrows from the work tree, read-only.")] = ()
    tools: Annotated[Words, doc("Toolchains outside the system's folders, read-only. Their bin/ goes on PATH.")] = ()
    hint: Annotated[str, doc("Tells reviewers how to build and run the project.")] = ""
    timeout: Annotated[Seconds, doc("Seconds for one run of one script.")] = 120
    max_memory_mb: Annotated[Positive, doc("Megabytes for all the processes of one script together.")] = 4096
    max_processes: Annotated[Positive, doc("Processes that one script may have at once.")] = 256

    def __post_init__(self) -> None:
        for name in self.link:
            parts = name.lower().rstrip("/").split("/")
            if name.startswith(("/", "~")) or ".." in parts or ".git" in parts or set(parts) <= {"", "."}:
                raise ValueError(f"cannot link {name!r}; give a folder inside the work tree, such as `.venv`")
        for name in self.tools:
            if not name.startswith(("/", "~/")):
                raise ValueError(f"{name!r} in `tools` must start with / or ~/")


class Settings(Table, frozen=True, kw_only=True):
    """The configuration of git panel."""

    board: Annotated[str, doc("The board that reviews.")] = "auto"
    mode: Annotated[Mode, doc("warn exits 0 for all but a secret.")] = "block"
    min_vendors: Annotated[Positive | None, doc("Vendors that must answer: 2 for auto, else 1.")] = None
    strict: Annotated[bool, doc("PARTIALLY AGREE blocks too.")] = False
    fail_fast: Annotated[bool, doc("The first DISAGREE stops the other legs.")] = False
    protected: Annotated[Words, doc("Branch globs. The remote's default branch always counts.")] = ("main", "master")
    trusted_remotes: Annotated[Words, doc("Remotes whose commits need no review.")] = ("origin", "upstream")
    exclude: Annotated[Words, doc("gitignore patterns: listed, not shown. Replaces the lock files.")] = LOCK_FILES
    extend_exclude: Annotated[Words, doc("Added to exclude. The lists of all configuration files add up.")] = ()
    private: Annotated[Words, doc("As exclude, and left out of the snapshot too.")] = (".env", "*.pem")
    notes: Annotated[Words, doc("Files with acceptance criteria; globs work.")] = ("ACCEPTANCE.md",)
    require_notes: Annotated[bool, doc("Block a change that has no criteria.")] = False
    partial: Annotated[tuple[Stage, ...], doc("Where, off protected branches, criteria are only context.")] = ()
    guidelines: Annotated[Words, doc("Files with house rules, read from the policy commit; globs work.")] = GUIDELINES
    part_bytes: Annotated[int, Meta(ge=1000), doc("Bytes of diff in one prompt.")] = 200_000
    max_parts: Annotated[Positive, doc("A change that needs more parts is refused.")] = 8
    parallel_parts: Annotated[Positive, doc("Parts that one seat is asked about at the same time.")] = 4
    max_rounds: Annotated[Positive, doc("Refusals in a row after which the gate stops asking.")] = 5
    budget_tokens: Annotated[Positive | None, doc("The most that one run may use.")] = None
    server: Annotated[Server, doc("What pre-receive does.")] = "review"
    attest: Annotated[bool, doc("pre-push signs and sends a receipt.")] = False
    fix_deny: Annotated[Words, doc("gitignore patterns that `git panel fix` may not touch.")] = ()
    agent_overrides: Annotated[bool, doc("May a coding agent dismiss, override, pause, ask afresh or trust?")] = True
    boards: dict[str, BoardTable] = {}
    rules: tuple[Rule, ...] = ()
    checks: tuple[Check, ...] = ()
    repro: ReproTable = ReproTable()

    def __post_init__(self) -> None:
        names = [check.name for check in self.checks]
        if twice := [name for name in names if names.count(name) > 1]:  # an override goes by the name
            raise ValueError(f"two checks are called {twice[0]!r}")
