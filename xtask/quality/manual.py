"""The code in the manual, so that it can be run word for word."""

import re

from options import ROOT


def blocks(page: str) -> list[tuple[str, str]]:
    """Each fenced block's language and text."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
