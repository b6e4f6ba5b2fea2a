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

    harness: Annotated[str, doc("How to reach the model, such as `codex`, `claude`, `openai` or `command`.")]
    name: Annotated[str, doc("For reports and `--seat`. Defaults to the harness, numbered if taken.")] = ""
    model: Annotated[str | None, doc("Defaults to the CLI's own.")] = None
    effort: Annotated[Effort, doc("`low`, `medium`, `high` or `max`.")] = "high"
    lens: Annotated[str | None, doc("What to weigh most, such as 'security'.")] = None
    vendor: Annotated[str | None, doc("Defaults to the model's, else the harness's. Unknown ones count as one.")] = None
    auth: Annotated[Auth, doc("The CLI's login, or `api_key` for the vendor's key.")] = "subscription"
    url: Annotated[str | None, doc("The endpoint or gateway.")] = None
    key_env: Annotated[str | None, doc("The API key's variable. Defaults to the vendor's.")] = None
    command: Annotated[Words, doc("A `command` seat's program. Relative paths with a `/` start at the root.")] = ()
    args: Annotated[Words, doc("Added to the CLI's arguments.")] = ()
    env: Annotated[dict[str, str], doc("Variables to set.")] = {}
    pass_env: Annotated[Words, doc("Variables to pass on.")] = ()
    timeout: Annotated[Seconds | None, doc("Seconds a try. By default it grows with the prompt.")] = None
    optional: Annotated[bool, doc("Its outage only warns. A refusal or malformed reply still blocks.")] = False
    proof: Annotated[bool | None, doc("It must show that it read the prompt. On, except for `command`.")] = None
    reads_files: Annotated[
        bool | None, doc("Later rounds send only the edit. On for CLIs, and for `command` with `proof`.")
    ] = None
    fallback: Annotated[str | None, doc("Asked in an outage, as `harness[:model][@effort]`.")] = None


def written_seat(table: SeatTable) -> Seat:
    """A seat as its table has it, with relative paths left as they are."""
    fallback = replace(Seat.parse(table.fallback), lens=table.lens, timeout=table.timeout) if table.fallback else None
    return Seat(**{**asdict(table), "fallback": fallback})


class BoardTable(Table, frozen=True, kw_only=True):
    """A named list of seats."""

    seats: tuple[SeatTable, ...]


class Check(Table, frozen=True, kw_only=True):
    """A command that must pass, in a checkout of the change, before any seat is asked."""

    name: Annotated[str, doc("For reports.")]
    run: Annotated[Words, Meta(min_length=1), doc("The program and its arguments, with no shell.")]
    link: Annotated[Words, doc("Ignored folders to borrow from the work tree.")] = ()
    timeout: Annotated[Seconds, doc("Seconds.")] = 600
    paths: Annotated[Words, doc("It runs only for changes to these, as gitignore patterns.")] = ()


class Rule(Table, frozen=True, kw_only=True):
    """The board for some files. A file takes the last rule that matches it, else the top-level board."""

    paths: Annotated[Words, Meta(min_length=1), doc("gitignore patterns.")]
    board: Annotated[str | None, doc("Defaults to the top-level one.")] = None
    min_vendors: Annotated[Positive | None, doc("Defaults to the top-level value, up to what the board has.")] = None
    needs_person: Annotated[bool, doc("No coding agent may push or merge these. Alone, it chooses no board.")] = False

    @property
    def chooses_a_board(self) -> bool:
        return bool(self.board or self.min_vendors) or not self.needs_person


class ReproTable(Table, frozen=True, kw_only=True):
    """Running, in a sandbox, the scripts with which reviewers show their findings."""

    enabled: Annotated[bool, doc("Run scripts in every review with findings.")] = False
    link: Annotated[Words, doc("Ignored folders to borrow, read-only.")] = ()
    tools: Annotated[Words, doc("Toolchains such as `~/go`, read-only. Their `bin/` goes on PATH.")] = ()
    hint: Annotated[str, doc("Tells reviewers how to run the project.")] = ""
    timeout: Annotated[Seconds, doc("Seconds for one run.")] = 120
    max_memory_mb: Annotated[Positive, doc("For a script's processes together.")] = 4096
    max_processes: Annotated[Positive, doc("For one script at once.")] = 256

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

    requires: Annotated[str, doc("The oldest release that will do, such as `>=0.2`.")] = ""
    board: Annotated[str, doc("The board that reviews.")] = "auto"
    mode: Annotated[Mode, doc("`warn` stops only a secret.")] = "block"
    min_vendors: Annotated[
        Positive | None, doc("Vendors that must answer: 1, or 2 for `auto` unless `install` found one.")
    ] = None
    strict: Annotated[bool, doc("PARTIALLY AGREE blocks too.")] = False
    fail_fast: Annotated[bool, doc("The first refusal stops the other seats.")] = False
    protected: Annotated[Words, doc("Branches, as globs. The remote's default is always one.")] = ("main", "master")
    skip_branches: Annotated[Words, doc("Unprotected branches, as globs, that are only scanned for secrets.")] = ()
    trusted_remotes: Annotated[Words, doc("Their commits need no review.")] = ("origin", "upstream")
    exclude: Annotated[Words, doc("Files to name but not show, as gitignore patterns.")] = LOCK_FILES
    extend_exclude: Annotated[Words, doc("Adds to `exclude`, from every layer.")] = ()
    private: Annotated[Words, doc("Files that reviewers cannot even open. Replaces the default.")] = PRIVATE_FILES
    notes: Annotated[Words, doc("Files of criteria, as globs.")] = ("ACCEPTANCE.md",)
    require_notes: Annotated[bool, doc("Block a change without criteria.")] = False
    partial: Annotated[
        tuple[Stage, ...], doc("Where criteria are only context, off protected branches: `commit`, `push`.")
    ] = ()
    guidelines: Annotated[Words, doc("Files of house rules, as globs.")] = GUIDELINES
    part_bytes: Annotated[int, Meta(ge=1000), doc("The most diff in one prompt.")] = 200_000
    max_parts: Annotated[Positive, doc("A larger change is refused before any call.")] = 8
    parallel_parts: Annotated[Positive, doc("Parts that a seat reads at once.")] = 4
    max_rounds: Annotated[Positive, doc("Refusals in a row before the gate stops asking.")] = 5
    budget_tokens: Annotated[Positive | None, doc("For one run: estimated at 4 bytes a token, then counted.")] = None
    server: Annotated[Server, doc("With `verify`, a server's hook checks receipts instead.")] = "review"
    attest: Annotated[bool, doc("Each push signs and sends a receipt.")] = False
    notify: Annotated[
        Words | None, doc("Run after background work, with the decision on stdin. Defaults to the desktop's notifier.")
    ] = None
    second_person: Annotated[bool, doc("In `ci` and `verify`, an author's own waiver needs another's word.")] = False
    fix_deny: Annotated[Words, doc("gitignore patterns that `fix` may not touch.")] = ()
    agent_overrides: Annotated[
        bool, doc("Coding agents may dismiss, override and the like. No layer lifts the policy's `false`.")
    ] = False
    boards: Annotated[dict[str, BoardTable], doc("Named lists of seats.")] = {}
    rules: Annotated[tuple[Rule, ...], doc("Boards for some paths.")] = ()
    checks: Annotated[tuple[Check, ...], doc("Commands that must pass first.")] = ()
    repro: Annotated[ReproTable, doc("Scripts that show findings.")] = ReproTable()

    def __post_init__(self) -> None:
        names = [check.name for check in self.checks]
        if twice := [name for name in names if names.count(name) > 1]:  # an override goes by the name
            raise ValueError(f"two checks are called {twice[0]!r}")

    @property
    def boards_in_use(self) -> set[str]:
        """Only a flag can choose any other."""
        return {self.board, *(rule.board or self.board for rule in self.rules)}
