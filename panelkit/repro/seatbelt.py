"""The sandbox on macOS. It has never been run on a Mac; where the probe finds that it does not hold, it is not used."""

import os
from pathlib import Path

from panelkit.repro.access import Access

PROGRAM = "/usr/bin/sandbox-exec"
# All else is refused, the network and Unix sockets included. Of two rules that match, the later one wins.
BASE_PROFILE = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/usr") (subpath "/bin") (subpath "/sbin") (subpath "/opt") (subpath "/nix/store")
  (subpath "/System/Library") (subpath "/System/Cryptexes") (subpath "/System/Volumes/Preboot/Cryptexes")
  (subpath "/Library/Apple") (subpath "/Library/Developer") (subpath "/Library/Frameworks")
  (subpath "/Applications/Xcode.app") (subpath "/private/etc/ssl") (subpath "/private/var/select")
  (subpath "/private/var/db/dyld") (subpath "/private/var/db/timezone"))
"""


class Seatbelt:
    name = "Seatbelt"
    stdin = b""

    def command(self, access: Access) -> tuple[list[str], dict[str, str]]:
        """The words to put before a command, and its environment. With no mounts, links are symlinks."""
        for name, source in sorted(access.links.items()):
            link = access.checkout / name
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)
        rules = {
            "deny file-read*": access.hidden,
            "allow file-read*": [*access.readable, *access.links.values()],
            "allow file-read* file-write*": [access.checkout, access.temp],
        }
        words, profile = [PROGRAM], BASE_PROFILE
        for rule, paths in rules.items():
            for path in paths:
                parameter = f"PATH_{len(words)}"  # as parameters, paths need no quoting
                words += ["-D", f"{parameter}={path.resolve()}"]
                profile += f'({rule} (subpath (param "{parameter}")))\n'
        environment = access.environment(access.checkout, access.temp)
        if import_path := _editable_installs(access):
            environment["PYTHONPATH"] = os.pathsep.join(import_path)
        return [*words, "-p", profile], environment


def _editable_installs(access: Access) -> list[str]:
    """The checkout's copies of the folders that `.pth` files name in the work tree, which cannot be read."""
    folders = []
    for source in access.links.values():
        for file in sorted(source.glob("lib/python3*/site-packages/*.pth")):
            for path in map(Path, file.read_text(errors="replace").splitlines()):
                if access.work_tree and path.is_relative_to(access.work_tree):
                    folders.append(str(access.checkout / path.relative_to(access.work_tree)))
    return folders
