"""Write the tables of docs/file-format.md from the declared kinds. Run it after changing one."""

import itertools
from pathlib import Path

from bayes_emul.io.storage.kinds import declaring_modules
from bayes_emul.io.storage.schema import REQUIRED

PAGE = Path(__file__).parents[2] / "docs" / "file-format.md"
MARK = "<!-- The rest is written by tests/storage/format_page.py. -->\n"


def rows(kind):
    for field, pairs in itertools.groupby(kind.fields.items(), key=lambda pair: pair[1]):
        names = ", ".join(f"`{name}`" for name, _ in pairs)
        absent = "" if field.absent is REQUIRED else f". If absent, `{field.absent!r}`"
        yield f"| {names} | {', '.join(field.axes.split())} | {field.meaning}{absent} |"


def lines():
    for module in declaring_modules():
        yield f"\n## {module.__doc__.splitlines()[0].rstrip('.')}"
        for kind in module.KINDS:
            yield f"\n### `{kind.name}`\n\n{kind.meaning}\n"
            yield "| Field | Axes | Meaning |\n|---|---|---|"
            yield from rows(kind)


def expected_page():
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(expected_page(), encoding="utf-8")
