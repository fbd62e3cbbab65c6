"""The one path from a command's result to the terminal, JSON, JUnit XML and HTML."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from bridge.files import StrPath, replacing
from bridge.report.junit import Suites, junit_xml
from bridge.report.page import html_page
from bridge.report.terminal import Headline, Line, print_lines


@dataclass(frozen=True)
class Content:
    """What the reports say about one result. Each function is called only if its format is wanted.

    Attributes:
        command: The name of the JUnit report.
        lines: Gives the terminal's lines, which the headline follows.
        document: Gives the JSON report's keys, apart from `format` and `versions`.
        suites: Gives the JUnit test suites.
        template, page: The name of the HTML template, and the function that gives its variables.
    """

    command: str
    headline: Headline
    versions: Mapping[str, str]
    lines: Callable[[], Iterable[Line]]
    document: Callable[[], Mapping[str, object]]
    suites: Callable[[], Suites]
    template: str
    page: Callable[[], Mapping[str, object]]

    def as_json(self) -> bytes:
        document = {"format": 1, "versions": self.versions, **self.document()}
        return json.dumps(document, indent=1).encode() + b"\n"

    def as_junit(self) -> bytes:
        return junit_xml(self.command, self.suites(), self.versions)

    def as_html(self) -> bytes:
        return html_page(self.template, self.headline, self.versions, self.page())


def publish(
    content: Content, json: StrPath | None = None, junit: StrPath | None = None, html: StrPath | None = None
) -> None:
    """Write each report that has a path, then print the result. A failure is raised only after the rest."""

    def write(path: StrPath, render: Callable[[], bytes]) -> None:
        with replacing(path) as file:
            file.write(render())

    with ExitStack() as pending:  # It runs its callbacks last to first.
        pending.callback(lambda: print_lines(content.lines(), content.headline))
        for path, render in ((html, content.as_html), (junit, content.as_junit), (json, content.as_json)):
            if path is not None:
                pending.callback(write, path, render)
