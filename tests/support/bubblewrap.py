"""A sandbox for the scripts of findings. A test's PATH has none until it asks for one."""

from tests.support import tools


def add_bubblewrap(box):
    (box.bin / "bwrap").symlink_to(tools.conda("bubblewrap") / "bwrap")
