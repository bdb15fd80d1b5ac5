"""What the pages say about getting the book, which depends on knowing its repository."""

import os
from typing import Any

BRANCH = "main"  # The one that the workflow publishes.
BINDER = "https://mybinder.org"


def name() -> str | None:
    """Give ``OWNER/NAME`` when GitHub's workflow builds the book."""
    return os.environ.get("GITHUB_REPOSITORY") or None


def theme_options() -> dict[str, Any]:
    """Give the theme's options for a link to the source."""
    if not name():
        return {}
    return {"repository_url": f"https://github.com/{name()}", "use_repository_button": True}


def install() -> str:
    """Say in Markdown how to get from Python alone to JupyterLab with the library."""
    if name():
        place = "a new folder"
        # An archive, because a `git+` address would need Git.
        requirement = f"pcutils[lab] @ https://github.com/{name()}/archive/{BRANCH}.zip"
    else:
        place = "a copy of the book's source"
        requirement = ".[lab]"
    commands = [
        "python3 -m venv .venv-lab",
        "source .venv-lab/bin/activate",
        f'pip install "{requirement}"',
        "jupyter lab",
    ]
    return "\n".join([f"Open a terminal in {place}, and run:", "", "```bash", *commands, "```"])


def run_links(page: str) -> str:
    """Give the HTML of the links under a chapter's title."""
    links = [f'<a href="../_sources/{page}.ipynb" download>Download the notebook</a>']
    if name():
        url = f"{BINDER}/v2/gh/{name()}/{BRANCH}?urlpath=lab/tree/{page}.ipynb"
        links.append(f'<a href="{url}">Run it on Binder</a>')
    links.append('<a href="../book/index.html#run-it-yourself">Get pcutils</a>')
    return f'<p class="run-links">{" ".join(links)}</p>'
