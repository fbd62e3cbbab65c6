"""One self-contained web page, for the results of any command.

A page is a file of `templates/` that extends `base.html`. Its script, if any, has its name and ends in `.js`.
Every string is escaped, and the page's policy lets nothing load and only that script run.
"""

import base64
import hashlib
from collections.abc import Mapping
from importlib import resources

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from bridge.report.terminal import Headline
from bridge.text import printable_lines


def html_page(
    name: str, headline: Headline, versions: Mapping[str, str], context: Mapping[str, object]
) -> bytes:
    """Render `templates/<name>.html` with the variables in `context`."""
    folder = resources.files("bridge.report") / "templates"
    own_script = folder / f"{name}.js"
    style = (folder / "base.css").read_text("utf-8")
    script = own_script.read_text("utf-8") if own_script.is_file() else ""
    environment = Environment(
        loader=PackageLoader("bridge.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(f"{name}.html").render(
        context,
        headline=headline,
        versions=versions,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; "
        f"style-src {_hash(style)}; script-src {_hash(script)}",
    )
    return page.encode()


def _as_text(value: object) -> object:
    """Spell out control characters, lone surrogates and direction marks, which HTML escaping lets pass."""
    if isinstance(value, str) and not isinstance(value, Markup) and not value.isprintable():
        return printable_lines(value)
    return value


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
