"""The common part of the harnesses that talk to a server."""

import ipaddress
import json
import re
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from ..causes import Cause, classify
from ..debug import debug
from ..process import OUTPUT_LIMIT
from . import STALL_SECONDS, Call, Failure

_CONNECT_SECONDS = 10
_FETCH_SECONDS = 30
_STATUS: dict[int, Cause] = {401: "logged_out", 402: "out_of_quota", 413: "context_too_long", 429: "out_of_quota"}

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@contextmanager
def connection(call: Call, key: str | None = None) -> Iterator[httpx.Client]:
    """A client for the seat's url. It follows no redirect, and sends nothing for this machine through a proxy."""
    with labelled(call):
        url = httpx.URL(call.seat.url or "")
        debug("launch", "connecting %s to %s", call.seat.name, url.host)
        with httpx.Client(
            base_url=url.copy_with(query=None),
            params=url.params,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(min(call.timeout, STALL_SECONDS), connect=_CONNECT_SECONDS),
            transport=_transport(url),
        ) as client:
            yield client


def _transport(url: httpx.URL) -> httpx.HTTPTransport:
    try:
        return httpx.HTTPTransport(proxy=proxy_for(url))
    except (ValueError, httpx.InvalidURL) as error:
        remedy = "give HTTPS_PROXY, HTTP_PROXY or ALL_PROXY an http://, https:// or socks5:// address"
        raise Failure("crashed", "the proxy's address is not valid", remedy) from error


@contextmanager
def labelled(call: Call) -> Iterator[None]:
    """Turn what can go wrong on the wire into a Failure."""
    try:
        yield
    except httpx.InvalidURL as error:
        raise Failure("crashed", f"its url is not valid: {error}", "correct the seat's url") from error
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        if proxy_for(httpx.URL(call.seat.url or "")):
            raise Failure("no_network", f"cannot reach {call.address} through the proxy: {error}") from error
        raise Failure("no_gateway", f"cannot reach {call.address}: {error}") from error
    except (TimeoutError, httpx.TimeoutException) as error:
        raise Failure("timeout", f"no answer within {call.timeout:.4g} s, or none for {STALL_SECONDS} s") from error
    except httpx.TransportError as error:
        raise Failure("cut_off", f"the connection broke: {error}", "try again") from error
    except json.JSONDecodeError as error:
        raise Failure("crashed", "the server's answer is not JSON", "check the seat's url") from error


def fetch(client: httpx.Client, method: str, path: str, **options: Any) -> Any:
    """The JSON of a request that involves no model, and so is quick."""
    with client.stream(method, path, timeout=httpx.Timeout(_FETCH_SECONDS, connect=_CONNECT_SECONDS), **options) as got:
        if not got.is_success:
            raise refusal(got)
        return json.loads(body(got) or "null")


def body(response: httpx.Response) -> str:
    """The whole of a streamed response."""
    return "\n".join(_lines(response, whole=True))


def events(call: Call, response: httpx.Response) -> Iterator[Any]:
    """The JSON of each server-sent event. It hangs up once nobody waits for it, so that the server can stop too."""
    started = heard = time.monotonic()
    for line in _lines(response):
        now = time.monotonic()
        call.stop_if_cancelled()
        if now - started > call.timeout or now - heard > STALL_SECONDS:
            raise TimeoutError
        field, _, data = line.partition(":")
        if field == "data" and data.strip() == "[DONE]":
            return
        if field == "data" and data.strip():
            event = json.loads(data)
            if not str(event.get("type")).endswith("heartbeat"):
                heard = now
                yield event


def _lines(response: httpx.Response, whole: bool = False) -> Iterator[str]:
    """httpx's own splitter has no limit, and also breaks at U+2028, which JSON may hold."""
    pending, total = bytearray(), 0
    for chunk in response.iter_bytes():
        pending += chunk
        total += len(chunk)
        if (total if whole else len(pending)) > OUTPUT_LIMIT:
            raise Failure("flooded", f"the server sent more than {OUTPUT_LIMIT // 2**20} MiB")
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                yield line.decode(errors="replace")
    yield pending.decode(errors="replace")


def refusal(response: httpx.Response) -> Failure:
    """The failure that an HTTP error stands for."""
    status, text = response.status_code, body(response)
    try:
        message = error_message(json.loads(text))
    except ValueError:
        message = text
    cause = _STATUS.get(status) or classify(text[:4000])
    if status >= 500 and cause != "context_too_long":
        cause = "overloaded" if status == 529 or classify(message[:4000]) == "overloaded" else "server_error"
    detail = f"HTTP {status}: {message}".strip(": ")
    if seconds := retry_after(response):
        detail += f"; try again in {seconds:.0f} s"
    if cause == "crashed" and (response.is_redirect or status in (404, 405)):
        return Failure(cause, detail, "check the seat's url")
    return Failure(cause, detail)


def retry_after(response: httpx.Response) -> float | None:
    """The seconds that the server asks us to wait. It may give a number or a date."""
    value = response.headers.get("Retry-After", "")
    if re.fullmatch(r"\d+(?:\.\d+)?", value):
        return float(value)
    date = parsedate_tz(value)
    return max(0, mktime_tz(date) - time.time()) if date else None


def error_message(error: Any) -> str:
    """The words in an error object, wherever this server puts them."""
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message") or error.get("detail")):
        error = inner
    return str(error)


def proxy_for(url: httpx.URL) -> str | None:
    """The proxy that the environment names for this url. A request to this machine never takes one."""
    proxies = urllib.request.getproxies_environment()  # on macOS, `getproxies` can crash a forked process
    proxy = proxies.get(url.scheme) or proxies.get("all")
    exceptions = re.findall(r"[^,\s]+", proxies.get("no", "").lower())
    if not proxy or url.host in _LOOPBACK or any(_covers(entry, url) for entry in exceptions):
        return None
    if "://" not in proxy:
        return f"http://{proxy}"
    return re.sub("^socks://", "socks5://", proxy)  # as GNOME writes it


def _covers(entry: str, url: httpx.URL) -> bool:
    """Whether an entry of NO_PROXY covers the url: `*`, an address range, or a domain with or without a port."""
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    domain = entry.rpartition("://")[2].lstrip("*.")
    host = f"[{url.host}]" if ":" in url.host else url.host
    port = url.port or (443 if url.scheme == "https" else 80)
    return entry == "*" or f".{host}".endswith(f".{domain}") or f".{host}:{port}".endswith(f".{domain}")
