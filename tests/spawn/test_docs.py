import re

from panelkit.spawn.causes import CAUSES
from tests.support.sandbox import ROOT

PAGE = (ROOT / "docs/reference/spawn.md").read_text()


def test_the_first_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], names)
    assert names["result"].legs[1].model == "opus"


def test_the_table_of_causes_is_the_programs():
    listed = {}
    for status, outages, others in re.findall(r"^\| `([A-Z]+)` \|(.*)\|(.*)\|$", PAGE, re.M):
        listed |= {cause: (status, f"`{cause}`" in outages) for cause in re.findall(r"`(\w+)`", outages + others)}
    assert listed == {cause: (meaning.status, meaning.outage) for cause, meaning in CAUSES.items()}
