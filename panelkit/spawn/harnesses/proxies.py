"""Which proxy a request goes through. httpx's own reading of NO_PROXY fails on a range such as `fd00::/8`."""

import ipaddress
import re
import urllib.request
from contextlib import suppress

import httpx

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_for(url: httpx.URL) -> str | None:
    """The proxy that the environment names for this url. A request to this machine never takes one."""
    proxies = urllib.request.getproxies()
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
