"""The configuration's keys. The descriptions go into the JSON Schema for editors, and into the manual's tables."""

from dataclasses import replace
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict

from panelkit.spawn.seats import Seat

ENV_SAMPLES = ("example", "sample", "template", "tmpl", "dist", "defaults", "test")  # by custom these are committed
PRIVATE_FILES = (".env", ".env.*", *(f"!.env*.{word}" for word in ENV_SAMPLES), "*.pem")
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
SIGNED_GUIDELINES = (  # under the default, a receipt must list these; earlier releases had no others
    "REVIEW.md",  # the next pattern covers it, but the first release looks for this very entry in a receipt
    *(f"**/{name}" for name in RULES_NAMES),
    ".github/copilot-instructions.md",
    ".github/instructions/",
    ".cursor/rules/",
)
GUIDELINES = (*SIGNED_GUIDELINES, "**/.cursor/rules/", "**/.claude/rules/")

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

    harness: Annotated[
        str,
        doc(
            "How to reach the model: codex, claude, claude-tui, agy, gemini, copilot, opencode, openai, "
            "omnigent or command."
        ),
    ]
    name: Annotated[
        str,
        doc("The seat's name in reports and for `--seat`. Defaults to the harness, with a number if that is taken."),
    ] = ""
    model: Annotated[str | None, doc("Any model that the harness can run. Defaults to the CLI's own.")] = None
    effort: Annotated[Effort, doc("How hard the model thinks: `low`, `medium`, `high` or `max`.")] = "high"
    lens: Annotated[str | None, doc("Free text for this seat's instructions, such as 'security'.")] = None
    vendor: Annotated[
        str | None, doc("Defaults to the model's vendor, or else the harness's. All unknown vendors count as one.")
    ] = None
    auth: Annotated[
        Auth, doc("`subscription` uses the CLI's login. `api_key` gives the seat its own vendor's key instead.")
    ] = "subscription"
    url: Annotated[str | None, doc("The endpoint or gateway.")] = None
    key_env: Annotated[str | None, doc("The variable that holds the API key. Defaults to the vendor's usual one.")] = (
        None
    )
    command: Annotated[Words, doc("The program of a `command` seat, with its arguments.")] = ()
    args: Annotated[Words, doc("Added to the CLI's arguments.")] = ()
    env: Annotated[dict[str, str], doc("Environment variables to set.")] = {}
    pass_env: Annotated[Words, doc("Names of environment variables to pass on.")] = ()
    timeout: Annotated[Seconds | None, doc("Seconds for one try. By default it grows with the size of the prompt.")] = (
        None
    )
    optional: Annotated[bool, doc("An outage of this seat only warns. Its refusal still blocks.")] = False
    proof: Annotated[
        bool | None,
        doc("An approval must show that the seat read the prompt. On by default, except for `command` seats."),
    ] = None
    reads_files: Annotated[
        bool | None, doc("The seat can read its working folder, so later rounds send it only the edit.")
    ] = None
    fallback: Annotated[
        str | None, doc("The reviewer to ask if this one has an outage, as `harness[:model][@effort]`.")
    ] = None


def written_seat(table: SeatTable) -> Seat:
    """A seat as its table has it, with relative paths left as they are."""
    fallback = replace(Seat.parse(table.fallback), lens=table.lens, timeout=table.timeout) if table.fallback else None
    return Seat(**{**asdict(table), "fallback": fallback})


class BoardTable(Table, frozen=True, kw_only=True):
    """A named list of seats."""

    seats: tuple[SeatTable, ...]


class Check(Table, frozen=True, kw_only=True):
    """A command that must pass, in a checkout of the change, before any seat is asked."""

    name: Annotated[str, doc("The name of the check in reports.")]
    run: Annotated[Words, Meta(min_length=1), doc("The program and its arguments. No shell is used.")]
    link: Annotated[Words, doc("Ignored folders that the checkout borrows from the work tree.")] = ()
    timeout: Annotated[Seconds, doc("Seconds before the check fails.")] = 600
    paths: Annotated[Words, doc("gitignore patterns. If given, it runs only for a change that touches them.")] = ()


class Rule(Table, frozen=True, kw_only=True):
    """The board for some files. A file takes the last rule that matches it, else the top-level board."""

    paths: Annotated[Words, Meta(min_length=1), doc("The files that the rule applies to, as gitignore patterns.")]
    board: Annotated[str | None, doc("A built-in or configured board. Defaults to the top-level one.")] = None
    min_vendors: Annotated[
        Positive | None,
        doc("How many vendors must answer. Defaults to the top-level value, up to what this board has."),
    ] = None
    needs_person: Annotated[
        bool, doc("A coding agent may not push or merge these files. By itself, this chooses no board.")
    ] = False

    @property
    def chooses_a_board(self) -> bool:
        return bool(self.board or self.min_vendors) or not self.needs_person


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

    requires: Annotated[str, doc("The oldest release that will do, such as `>=0.2`. An older one says to upgrade.")] = (
        ""
    )
    board: Annotated[str, doc("The board that reviews.")] = "auto"
    mode: Annotated[
        Mode, doc("`block` stops a change that has not passed. `warn` reports it, and stops only a secret.")
    ] = "block"
    min_vendors: Annotated[
        Positive | None, doc("How many vendors must answer. Defaults to 2 for `auto`, and otherwise to 1.")
    ] = None
    strict: Annotated[bool, doc("PARTIALLY AGREE blocks too.")] = False
    fail_fast: Annotated[bool, doc("The first refusal stops the other seats.")] = False
    protected: Annotated[Words, doc("The protected branches, as globs. The remote's default branch is always one.")] = (
        "main",
        "master",
    )
    skip_branches: Annotated[
        Words, doc("Branches, as globs, whose pushes are only scanned for secrets. Never a protected branch.")
    ] = ()
    trusted_remotes: Annotated[Words, doc("Remotes whose commits need no review.")] = ("origin", "upstream")
    exclude: Annotated[
        Words, doc("Files to name in the review without showing them, as gitignore patterns. Replaces the default.")
    ] = LOCK_FILES
    extend_exclude: Annotated[
        Words, doc("More patterns for `exclude`. The lists of all configuration files add up.")
    ] = ()
    private: Annotated[Words, doc("Like `exclude`, but reviewers cannot open these files either.")] = PRIVATE_FILES
    notes: Annotated[Words, doc("The files with acceptance criteria, as globs.")] = ("ACCEPTANCE.md",)
    require_notes: Annotated[bool, doc("Block a change that has no criteria.")] = False
    partial: Annotated[
        tuple[Stage, ...],
        doc("The stages, `commit` or `push`, at which criteria are only context, except on protected branches."),
    ] = ()
    guidelines: Annotated[Words, doc("The files with house rules, as globs. They are read from the policy commit.")] = (
        GUIDELINES
    )
    part_bytes: Annotated[
        int, Meta(ge=1000), doc("The most bytes of diff in one prompt. A longer diff is split into parts.")
    ] = 200_000
    max_parts: Annotated[Positive, doc("A change that needs more parts is refused before any call.")] = 8
    parallel_parts: Annotated[Positive, doc("Parts that one seat is asked about at the same time.")] = 4
    max_rounds: Annotated[Positive, doc("Refusals in a row after which the gate stops asking.")] = 5
    budget_tokens: Annotated[Positive | None, doc("The most tokens that one run may use.")] = None
    server: Annotated[
        Server, doc("Whether a server's hook asks the board (`review`) or checks receipts (`verify`).")
    ] = "review"
    attest: Annotated[bool, doc("Each push signs and sends a receipt.")] = False
    notify: Annotated[
        Words | None,
        doc("A program to run when background work ends, with the decision on stdin. Defaults to the desktop's."),
    ] = None
    second_person: Annotated[
        bool, doc("In `ci` and `verify`, an author's own dismissal, override or pause needs another person's word.")
    ] = False
    fix_deny: Annotated[Words, doc("gitignore patterns that `git panel fix` may not touch.")] = ()
    agent_overrides: Annotated[
        bool,
        doc(
            "Whether a coding agent may use `dismiss`, `override`, `pause`, `push --now`, `--fresh`, `trust` and "
            "`uninstall`. No other file lifts a `false` in the policy."
        ),
    ] = False
    boards: Annotated[dict[str, BoardTable], doc("Named lists of seats.")] = {}
    rules: Annotated[tuple[Rule, ...], doc("Other boards for some paths.")] = ()
    checks: Annotated[tuple[Check, ...], doc("Commands that must pass before any seat is asked.")] = ()
    repro: Annotated[ReproTable, doc("Settings for running the scripts that show findings.")] = ReproTable()

    def __post_init__(self) -> None:
        names = [check.name for check in self.checks]
        if twice := [name for name in names if names.count(name) > 1]:  # an override goes by the name
            raise ValueError(f"two checks are called {twice[0]!r}")

    @property
    def boards_in_use(self) -> set[str]:
        """Only a flag can choose any other."""
        return {self.board, *(rule.board or self.board for rule in self.rules)}
