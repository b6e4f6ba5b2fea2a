"""Take a reviewer's reply apart. Whatever is unclear in it is read so that an objection survives."""

import re

from panelkit.model.review import Judgement, ParsedReply
from panelkit.reply.blocks import Block
from panelkit.reply.json_blocks import split_blocks
from panelkit.reply.values import ids_in, read_judgement
from panelkit.spawn.verdict import terminal_verdict, without_verdict

_BUNDLE_CODE = re.compile(r"^[^\w\n]{0,9}bundle code[^\w\n]{0,9}[0-9a-f]{8}[^\w\n]*$\n?", re.I | re.M)
_WORST_FIRST = ("unmet", None, "unclear", "met")


def read_reply(text: str) -> ParsedReply:
    """The prose, findings, judgements and resolved ids of a reply. No text makes this fail."""
    refused = terminal_verdict(text) == "DISAGREE"
    prose, blocks = split_blocks(_BUNDLE_CODE.sub("", without_verdict(text)))
    findings, resolved = [], []
    for block in blocks:
        resolved += block.resolved
        for written in block.findings:
            if written.id and written.status.lower() in ("resolved", "fixed"):
                resolved += ids_in(written.id, "F")
            else:
                findings.append(written.to_finding(refused))
    return ParsedReply(
        prose=re.sub(r"\n{3,}", "\n\n", prose).strip(),
        findings=list({repr(finding): finding for finding in findings}.values()),
        criteria=_judgements(blocks),
        resolved=list(dict.fromkeys(resolved)),
    )


def _judgements(blocks: list[Block]) -> dict[str, Judgement]:
    """The worst judgement of each criterion. One that was judged in unknown words is left out."""
    worst: dict[str, Judgement | None] = {}
    for block in blocks:
        for name, words in block.criteria:
            worst[name] = min(read_judgement(words), worst.get(name, "met"), key=_WORST_FIRST.index)
    return {name: judgement for name, judgement in worst.items() if judgement}
