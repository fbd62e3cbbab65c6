"""The other tests demand that a page has no errors, so the browser must be able to see one."""

import pytest


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("<script>missing()</script>", "missing is not defined"),
        ("<script>let = = 1</script>", "SyntaxError"),
        ("<script>Promise.reject('late')</script>", "late"),
        ("<script>console.error('logged')</script>", "logged"),
        ('<img src="absent.png">', "no IMG"),
        (
            """<meta http-equiv="Content-Security-Policy" content="script-src 'none'"><script>1</script>""",
            "script-src",
        ),
    ],
)
def test_a_script_that_fails_or_is_blocked_is_reported(browser, tmp_path, body, says):
    (page := tmp_path / "page.html").write_text(f'<!doctype html><meta charset="utf-8">{body}')
    browser.get(page.as_uri())
    assert says in "".join(browser.page_errors())
