"""JUnit XML, as CI servers read it, for the results of any command."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from bridge.text import printable, printable_lines

Outcome = Literal["passed", "failure", "error", "skipped"]

_MAX_MESSAGE = 300


@dataclass(frozen=True)
class Check:
    """One test. `kind` is the command's own word for the outcome."""

    name: str
    outcome: Outcome
    kind: str = ""
    detail: str = ""
    output: str = ""
    """What CI servers show as the test's standard output, even if it passed."""


Suites = Mapping[str, Sequence[Check]]


def junit_xml(name: str, suites: Suites, properties: Mapping[str, str]) -> bytes:
    """Characters that XML cannot hold are written as escape sequences."""
    root = Element("testsuites", _header(name, (check for checks in suites.values() for check in checks)))
    for suite_name, checks in suites.items():
        suite = SubElement(root, "testsuite", _header(suite_name, checks))
        listed = SubElement(suite, "properties")
        for key, value in properties.items():
            SubElement(listed, "property", name=printable(key), value=printable(value))
        for check in checks:
            classname = printable(f"{name}.{suite_name}")
            test = SubElement(suite, "testcase", name=printable(check.name), classname=classname)
            if check.outcome != "passed":
                detail = printable_lines(check.detail)
                message = ": ".join(filter(None, (printable(check.kind), detail.partition("\n")[0])))
                SubElement(test, check.outcome, message=message[:_MAX_MESSAGE]).text = detail
            if check.output:
                SubElement(test, "system-out").text = printable_lines(check.output)
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _header(name: str, checks: Iterable[Check]) -> dict[str, str]:
    counts = Counter(check.outcome for check in checks)
    return {
        "name": printable(name),
        "tests": str(counts.total()),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
    }
