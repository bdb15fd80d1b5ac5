"""The copy button gives code that can be pasted into Python."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.xdist_group("site")


def test_a_docstring_example_is_copied_without_its_prompts_or_its_output(visit):
    page = visit("book/api")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button = page.locator(".highlight", has_text="pcutils.beta_at(").locator(".copybtn")
    button.click()
    expect(button).to_have_class(re.compile("success"))

    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.strip().splitlines() == [
        "import pcutils",
        "round(pcutils.beta_at([[1, 0], [0, 1]], 0.473), 2)",
    ]
