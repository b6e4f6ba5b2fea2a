"""A pull request on GitHub, Gitea or Forgejo, through the forge's API. The differences between forges end here."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Struct

from panelkit.model.errors import PanelError, UsageError
from panelkit.spawn.harnesses.http import proxy_for

T = TypeVar("T")

TRIES = 3
TIMEOUT_SECONDS = 30
LONGEST_WAIT_SECONDS = 120  # for a rate limit to end
DEFAULT_WAIT_SECONDS = 60  # what GitHub asks for where it names no time
PAGE_SIZE = 100
MAX_PAGES = 100


class ForgeDown(PanelError):
    """The forge gave no usable answer. A later try may work."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "Run the job again once the forge answers.")


class ForgeRefused(PanelError):
    """The forge said no, as it will again."""

    exit_code = 2

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, "Check the pull request's number, GITHUB_REPOSITORY and the rights of GITHUB_TOKEN.")
        self.status = status


class Api:
    """Requests, with their paging, their rate limits and their errors."""

    def __init__(self, url: httpx.URL, token: str) -> None:
        self.url = url
        self.client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Accept": "application/json", "User-Agent": "git-panel"},
            transport=httpx.HTTPTransport(proxy=proxy_for(url)),
            timeout=TIMEOUT_SECONDS,
            follow_redirects=True,  # httpx leaves the token out where that leads to another host
        )

    def get(self, path: str, kind: type[T], **params: str | int) -> T:
        return decoded(self.request("GET", path, params=params), kind)

    def get_all(self, path: str, kind: type[T]) -> list[T]:
        """Every page of a list."""
        items: list[T] = []
        url: str | httpx.URL = f"{path}?per_page={PAGE_SIZE}"
        for _ in range(MAX_PAGES):
            response = self.request("GET", url)
            items += decoded(response, list[kind])  # type: ignore[valid-type]
            if "next" not in response.links:
                return items
            # The token goes to the configured host alone, whatever the link says.
            url = self.url.copy_with(raw_path=httpx.URL(response.links["next"]["url"]).raw_path)
        raise ForgeRefused(f"{path} has more than {MAX_PAGES * PAGE_SIZE:,} entries, which is too many to read", 0)

    def request(self, method: str, url: str | httpx.URL, *, repeatable: bool = True, **options: Any) -> httpx.Response:
        """A request that is not `repeatable` is sent again only after a rate limit, when it surely had no effect."""
        problem = ""
        wait = 0.0
        for attempt in range(1, TRIES + 1):
            time.sleep(wait)
            try:
                response = self.client.request(method, url, **options)
            except httpx.RequestError as error:
                problem = f"{self.url.host} could not be reached: {error or type(error).__name__}"
            else:
                if response.is_success:
                    return response
                problem = f"{method} {response.url.path} got {response.status_code}: {_message(response)}"
                limit = _rate_limit_seconds(response)
                if limit is not None:
                    if limit > LONGEST_WAIT_SECONDS:
                        raise ForgeDown(f"the token's rate limit ends in {limit / 60:.0f} minutes")
                    wait = limit
                    continue
                if response.status_code < 500:
                    raise ForgeRefused(problem, response.status_code)
            if not repeatable:
                break
            wait = attempt
        raise ForgeDown(problem)


def decoded(response: httpx.Response, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(response.content, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise ForgeDown(f"the answer for {response.url.path} cannot be read: {error}") from None


def _rate_limit_seconds(response: httpx.Response) -> float | None:
    """How long to wait, where this is a rate limit. GitHub answers those with 403 or with 429."""
    if response.status_code not in (403, 429):
        return None
    retry_after = response.headers.get("retry-after", "")
    if retry_after.isdecimal():
        return int(retry_after)
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, int(reset) - time.time()) + 1
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return DEFAULT_WAIT_SECONDS
    return None


def _message(response: httpx.Response) -> str:
    try:
        return str(response.json()["message"])[:300]
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase


# One pull request: its body, its comments, and who is who there


VARIABLES = ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN")
WRITE_ACCESS = ("write", "admin", "owner")  # GitHub reports its role "maintain" as "write"
ACTIONS_USER = "github-actions[bot]"
RENDERED = (".md", ".markdown", ".rst", ".adoc", ".org", ".csv", ".tsv", ".svg", ".ipynb")
POLL_SECONDS = 20
MAX_POLLS = 180
VIEWER_QUERY = "query { viewer { login } }"
EDITOR_QUERY = """
query($id: ID!) {
  node(id: $id) { ... on IssueComment { body lastEditedAt author { __typename login } editor { __typename login } } }
}
"""


class User(Struct):
    login: str


class Comment(Struct):
    id: int
    created_at: str
    updated_at: str
    body: str = ""
    user: User | None = None  # None where the account was deleted
    node_id: str = ""  # its id in GitHub's GraphQL API; Gitea and Forgejo have none

    @property
    def author(self) -> str:
        return self.user.login if self.user else ""

    @property
    def was_edited(self) -> bool:
        return self.updated_at != self.created_at


class Branch(Struct):
    sha: str = ""
    ref: str = ""


class Details(Struct):
    head: Branch
    base: Branch | None = None
    body: str | None = None
    user: User | None = None
    html_url: str = ""


class _Commit(Struct):
    author: User | None = None  # None where no account has that address
    parents: list[Branch] = []


class _Run(Struct):
    id: int
    status: str
    run_attempt: int = 1


class _Runs(Struct):
    workflow_runs: list[_Run]


class _Permission(Struct):
    permission: str


class _Team(Struct):
    id: int
    units_map: dict[str, str] | None = None


@contextmanager
def open_pull_request(number: int) -> Iterator["PullRequest"]:
    """The pull request of the repository that the environment names. Nothing is sent yet."""
    values = {name: os.environ.get(name, "").strip() for name in VARIABLES}
    url, repository, token = values.values()
    if missing := [name for name in VARIABLES if not values[name]]:
        hint = "For Gitea or Forgejo, GITHUB_API_URL is https://HOST/api/v1; GITHUB_REPOSITORY is OWNER/NAME."
        raise UsageError(f"--pull-request needs {', '.join(missing)} in the environment", hint)
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repository):
        raise UsageError(f"GITHUB_REPOSITORY is {repository!r}", "Give it as OWNER/NAME.")
    if not re.fullmatch(r"[!-~]+", token):
        raise UsageError("GITHUB_TOKEN holds a character that no token has", "Set it to the token alone.")
    try:
        address = httpx.URL(url)
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError("it does not start with https://")
        api = Api(address, token)
    except (httpx.InvalidURL, ValueError) as error:
        hint = "Give an address such as https://api.github.com or https://HOST/api/v1, and check the proxy."
        raise UsageError(f"GITHUB_API_URL cannot be used: {error}", hint) from None
    with api.client:
        yield PullRequest(api, repository, number, token)


class PullRequest:
    def __init__(self, api: Api, repository: str, number: int, token: str) -> None:
        self.api = api
        self.name = f"{repository}#{number}"
        self.number = number
        self.token = token
        self.repo_path = f"repos/{repository}"
        self.is_gitea = api.url.path.rstrip("/").endswith("/api/v1")  # or Forgejo, which has the same API
        self._first: Details | ForgeDown | None = None
        self.may_write = cache(self._may_write)

    def details(self) -> Details:
        return self.api.get(f"{self.repo_path}/pulls/{self.number}", Details)

    def first_details(self) -> Details:
        """The same answer, or the same failure, each time: a job chooses its policy by what it is first told."""
        if self._first is None:
            try:
                self._first = self.details()
            except ForgeDown as error:
                self._first = error
        if isinstance(self._first, ForgeDown):
            raise self._first
        return self._first

    def is_author(self, login: str) -> bool:
        """Whether they have opened it, or have written one of its commits. Anybody may be a deleted account's owner."""
        opener = self.first_details().user
        return opener is None or login == opener.login or User(login) in self._commit_authors

    @cached_property
    def _commit_authors(self) -> list[User | None]:
        """To merge the base into a pull request is not to write."""
        commits = self.api.get_all(f"{self.repo_path}/pulls/{self.number}/commits", _Commit)
        return [commit.author for commit in commits if len(commit.parents) < 2]

    def line_url(self, path: str, line: int | None) -> str:
        """Of a line in the head, in the view that has lines even for a file that the forge could render."""
        details, server = self.first_details(), os.environ.get("GITHUB_SERVER_URL", "https://github.com")
        repository = details.html_url.rsplit("/", 2)[0] or f"{server}/{self.repo_path.removeprefix('repos/')}"
        view, as_source = ("src/commit", "?display=source") if self.is_gitea else ("blob", "?plain=1")
        url = f"{repository}/{view}/{details.head.sha}/{quote(path)}"
        if path.lower().endswith(RENDERED):
            url += as_source
        if line:
            url += f"#L{line}"
        return url

    def comments(self) -> list[Comment]:
        """Oldest first."""
        found = self.api.get_all(f"{self.repo_path}/issues/{self.number}/comments", Comment)
        return sorted(found, key=lambda comment: comment.id)

    def add_comment(self, body: str) -> Comment:
        path = f"{self.repo_path}/issues/{self.number}/comments"
        return decoded(self.api.request("POST", path, repeatable=False, json={"body": body}), Comment)

    def edit_comment(self, comment: Comment, body: str) -> None:
        self.api.request("PATCH", f"{self.repo_path}/issues/comments/{comment.id}", json={"body": body})

    def delete_comment(self, comment: Comment) -> None:
        self.api.request("DELETE", f"{self.repo_path}/issues/comments/{comment.id}")

    @cached_property
    def own_login(self) -> str:
        """The token's user. On GitHub, the token of a job or of an app may not ask for /user."""
        try:
            return self.api.get("user", User).login
        except ForgeRefused as error:
            if self.is_gitea or error.status != 403:
                raise
        viewer = self._graphql(VIEWER_QUERY).get("viewer")
        return f"{viewer['login'].removesuffix('[bot]')}[bot]" if viewer else ACTIONS_USER

    def last_written_by_its_author(self, comment: Comment) -> bool:
        """Whether the forge confirms that. Gitea and Forgejo do not say who edited a comment."""
        if self.is_gitea or not comment.node_id:
            return False
        node = self._graphql(EDITOR_QUERY, id=comment.node_id).get("node")
        if not node or node.get("body") != comment.body:
            return False
        return node.get("lastEditedAt") is None or bool(node.get("editor") and node["editor"] == node.get("author"))

    def _graphql(self, query: str, **variables: str) -> dict[str, Any]:
        """The data of the answer; empty where the query is refused."""
        rest_path = self.api.url.path.rstrip("/")
        url = self.api.url.copy_with(path=f"{rest_path.removesuffix('/v3')}/graphql")  # Enterprise Server has /api/v3
        try:
            answer = decoded(self.api.request("POST", url, json={"query": query, "variables": variables}), dict)
        except ForgeRefused:
            return {}
        if any(error.get("type") == "RATE_LIMITED" for error in answer.get("errors") or ()):
            raise ForgeDown("the token's rate limit for GraphQL is used up")
        return answer.get("data") or {}

    def _may_write(self, login: str) -> bool:
        """Whether the forge confirms that this user may write to the repository."""
        path = f"{self.repo_path}/collaborators/{quote(login)}/permission"
        with suppress(ForgeRefused):
            if login and self.api.get(path, _Permission).permission in WRITE_ACCESS:
                return True
        return self.is_gitea and self._may_write_on_gitea(login)

    def _may_write_on_gitea(self, login: str) -> bool:
        """Gitea tells a user's permission only to an administrator, and leaves out what teams give.

        Its list of possible assignees holds all who may write, and also the members of teams that only read.
        """
        if User(login) not in self.api.get_all(f"{self.repo_path}/assignees", User):
            return False
        try:
            teams = self.api.get_all(f"{self.repo_path}/teams", _Team)
        except ForgeRefused as error:
            return error.status == 405  # the repository is a user's, and so has no teams
        writing = [team for team in teams if (team.units_map or {}).get("repo.code") in WRITE_ACCESS]
        return writing == teams or any(self._is_member(login, team) for team in writing)

    def _is_member(self, login: str, team: _Team) -> bool:
        try:
            return self.api.get(f"teams/{team.id}/members/{quote(login)}", User).login == login
        except ForgeRefused:
            return False


def rerun_workflow(pull: PullRequest, workflow: str, commenter: str) -> str:
    """Run the latest run of a workflow file on the pull request's head again. Returns what was done, for the log.

    That answers a `/panel` comment on GitHub. A job that a comment starts belongs to the default branch's last commit:
    a review there would report on the wrong commit, and bring a fork's code next to the repository's secrets.
    """
    if not pull.may_write(commenter):
        return f"{commenter} may not write to this repository, so their comment changes nothing."
    runs_path = f"{pull.repo_path}/actions/workflows/{workflow}/runs"
    awaited = None
    for _ in range(MAX_POLLS):
        head = pull.details().head.sha
        runs = pull.api.get(runs_path, _Runs, event="pull_request", head_sha=head).workflow_runs
        if not runs:
            raise PanelError(f"{workflow} has not run on {head[:12]}", "Push to the pull request, or reopen it.")
        run = max(runs, key=lambda run: run.id)
        if awaited not in (None, (run.id, run.run_attempt)):
            return f"A new attempt has begun on {head[:12]} meanwhile, and reads the comment."
        if run.status == "completed":
            pull.api.request("POST", f"{pull.repo_path}/actions/runs/{run.id}/rerun", repeatable=False)
            return f"The review of {head[:12]} runs again, and reads the comment."
        awaited = (run.id, run.run_attempt)  # it may have read the comments already, and cannot be restarted yet
        time.sleep(POLL_SECONDS)
    raise PanelError("the review that is under way did not end within an hour", "Run it again by hand once it has.")
