"""Prints each line of a file after the scope that the TextMate grammar gives to the place marked @.

The grammar is flat, and keeps to what Python's regular expressions share with Oniguruma's.
Usage: highlight.py EXTENSION_DIRECTORY FILE
"""

import json
import re
import sys
from pathlib import Path
from typing import Any


def scope_at(rules: list[dict[str, Any]], text: str, column: int) -> str:
    """As in an editor, the leftmost match wins, and then the earliest rule."""
    patterns = [rule.get("match") or f"{rule['begin']}.*?{rule['end']}" for rule in rules]
    for match in re.finditer("|".join(f"(?P<rule{i}>{p})" for i, p in enumerate(patterns)), text):
        if match.start() <= column < match.end():
            rule = rules[int(str(match.lastgroup).removeprefix("rule"))]
            return str(rule.get("name") or rule["captures"]["1"]["name"])
    return ""


def main() -> None:
    extension = Path(sys.argv[1])
    contributions = json.loads((extension / "package.json").read_text())["contributes"]
    json.loads((extension / contributions["languages"][0]["configuration"]).read_text())
    rules = json.loads((extension / contributions["grammars"][0]["path"]).read_text())["patterns"]
    for line in Path(sys.argv[2]).read_text().splitlines():
        print(f"{scope_at(rules, line.replace('@', ''), line.index('@'))}- {line}")


if __name__ == "__main__":
    main()
