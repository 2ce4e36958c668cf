"""Results go to standard output and all else to standard error. Users' text stays text."""

import json
import sys
import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadyfit.display import Summary


def show(*blocks: "Summary | str") -> None:
    """Print tables and paragraphs with a blank line between them."""
    texts = (_paragraph(block) if isinstance(block, str) else block.text() for block in blocks)
    print("\n\n".join(texts), flush=True)


def show_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2, allow_nan=False), flush=True)


def tell(message: str) -> None:
    """Print one line that is not part of the result."""
    from steadyfit.display import printable

    print(printable(message), file=sys.stderr, flush=True)


def _paragraph(text: str) -> str:
    from steadyfit.display import printable

    return textwrap.fill(printable(text), 88)
