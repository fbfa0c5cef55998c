"""Reads the examples out of a Markdown page. docs/development.md describes how to write them."""

import re
from dataclasses import dataclass

_BLOCK = re.compile(
    r"^(?: *<!-- (?P<note>[^\n]*?) -->\n+)?(?P<indent> *)(?P<fence>```+)(?P<language>\w*)\n(?P<body>.*?)^ *(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)
_HEREDOC = re.compile(r"""(?<!<)<<-? *['"]?(\w+)""")
_EXIT_STATUS = re.compile(r"# exits (\d+)$", re.MULTILINE)


@dataclass
class File:
    name: str
    text: str


@dataclass
class Script:
    text: str


@dataclass
class Command:
    text: str
    shown: str = ""

    @property
    def exit_status(self):
        match = _EXIT_STATUS.search(self.text)
        return int(match[1]) if match else 0

    @property
    def keeps_running(self):
        return self.text.endswith("# keeps running\n")


def read_steps(page):
    steps = []
    for block in _BLOCK.finditer(page):
        note = block["note"] or ""
        lines = [line.removeprefix(block["indent"]) for line in block["body"].splitlines(keepends=True)]
        if note.startswith("file: "):
            steps.append(File(note.removeprefix("file: "), "".join(lines)))
        elif block["language"] == "console":
            steps += _read_commands(lines)
        elif block["language"] == "python" and note != "not run":
            steps.append(Script("".join(lines)))
    return steps


def matches(shown, printed):
    """`...` is any text within a line, and any number of lines where it stands alone."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in _tidy_lines(shown)
    )
    return not pattern or bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in _tidy_lines(printed))))


def _read_commands(block):
    assert block[0].startswith("$ "), f"a console block must begin with `$ `, not {block[0]!r}"
    commands, lines = [], iter(block)
    for line in lines:
        if not line.startswith("$ "):
            commands[-1].shown += line
            continue
        text = line.removeprefix("$ ")
        while text.endswith(("\\\n", "|\n")):
            text += next(lines)
        if heredoc := _HEREDOC.search(text):
            while not text.endswith(f"\n{heredoc[1]}\n"):
                text += next(lines)
        commands.append(Command(text))
    return commands


def _tidy_lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]
