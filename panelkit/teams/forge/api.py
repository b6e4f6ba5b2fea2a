"""Requests to a forge's API, with its paging, its rate limits and its errors."""

import time
from typing import Any, TypeVar

import httpx
import msgspec

from panelkit.model.errors import PanelError
from panelkit.spawn.harnesses.http import proxy_for

T = TypeVar("T")

TRIES = 3
TIMEOUT_SECONDS = 30
LONGEST_WAIT_SECONDS = 120  # for a rate limit to end
DEFAULT_WAIT_SECONDS = 60  # what GitHub asks for where it names no time
PAGE_SIZE = 100
MAX_PAGES = 100


class ForgeError(PanelError):
    """A request to the forge failed."""


class ForgeDown(ForgeError):
    """The forge gave no usable answer. A later try may work."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "Run the job again once the forge answers.")


class ForgeRefused(ForgeError):
    """The forge said no, as it will again."""

    exit_code = 2

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, "Check the pull request's number, GITHUB_REPOSITORY and the rights of GITHUB_TOKEN.")
        self.status = status


class Api:
    def __init__(self, url: httpx.URL, token: str) -> None:
        self.url = url
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}", "Accept": "application/json", "User-Agent": "git-panel"},
            transport=httpx.HTTPTransport(proxy=proxy_for(url)),
            timeout=TIMEOUT_SECONDS,
            follow_redirects=True,  # httpx leaves the token out where that leads to another host
        )

    def close(self) -> None:
        self._client.close()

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
                response = self._client.request(method, url, **options)
            except httpx.RequestError as error:
                problem = f"{self.url.host} could not be reached: {error or type(error).__name__}"
            else:
                if response.is_success:
                    return response
                problem = f"{method} {response.url.path} got {response.status_code}: {_message(response)}"
                limit = _rate_limit_seconds(response)
                if limit is not None and limit > LONGEST_WAIT_SECONDS:
                    raise ForgeDown(f"the token's rate limit ends in {limit / 60:.0f} minutes")
                if limit is not None:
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
