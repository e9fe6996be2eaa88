"""configuration_manual.py DATE PREFIX CONFIG_FOLDER: prints docs/configuration.md as muster.hcl(5)."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "docs/configuration.md"
HEAD = """\
.TH muster.hcl 5 {date} muster "muster manual"
.nh
.ad l
.SH NAME
muster.hcl \\- configuration of the muster agent
.SH SYNOPSIS
.I {config}/*.hcl
.SH DESCRIPTION"""
TAIL = """\
.SH SEE ALSO
.BR muster (1),
.BR muster\\-agent (1).
The pages that are named here are in
.IR {prefix}/share/doc/muster/docs ."""
ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq"})


def literal(text: str) -> str:
    return r"\&" + text.translate(ESCAPES)


def inline(text: str) -> str:
    text = re.sub(r"\[([^]]*)\]\(([\w-]+\.md)[^)]*\)", r"\1 (\2)", text)
    text = re.sub(r"\[([^]]*)\]\(#[^)]*\)", r"\1", text)
    return re.sub(r"`([^`]*)`|\*\*(.*?)\*\*", lambda match: rf"\fB{match[1] or match[2]}\fR", literal(text))


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def table(rows: list[str]) -> Iterator[str]:
    """As a list, which fits any width: the first column is the term, and the last its meaning."""
    titles = cells(rows[0])
    for term, *facts, meaning in map(cells, rows[2:]):
        named = [f"{title}: {fact}." for title, fact in zip(titles[1:], facts) if fact]
        yield from (".TP", inline(term), inline(" ".join([*named, meaning])))


def convert(markdown: str) -> Iterator[str]:
    for number, part in enumerate(re.split(r"^```\w*\n", markdown, flags=re.MULTILINE)):
        if number % 2:
            yield from (".PP", ".RS", ".EX", *map(literal, part.splitlines()), ".EE", ".RE")
            continue
        for block in filter(None, re.split(r"\n{2,}", part.strip())):
            marks, _, title = block.replace("`", "").partition(" ")
            if marks == "##":
                yield f".SH {literal(title.upper())}"
            elif marks == "###":
                yield f".SS {literal(title)}"
            elif marks == "|":
                yield from table(block.splitlines())
            elif marks == "-":
                for item in re.split(r"^- ", block, flags=re.MULTILINE)[1:]:
                    yield from (r".IP \(bu 2", inline(" ".join(item.split())))
            elif marks != "#":
                yield from (".PP", inline(" ".join(block.split())))


if __name__ == "__main__":
    date, prefix, config = sys.argv[1:]
    print(HEAD.format(date=date, config=config), *convert(SOURCE.read_text()), sep="\n")
    print(TAIL.format(prefix=prefix))
