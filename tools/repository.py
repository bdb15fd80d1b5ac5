"""What the pages say about getting the book, which depends on knowing its repository."""

import os
from typing import Any

BRANCH = "main"  # The one that the workflow publishes.
#: The workflow copies `BRANCH` here, with each chapter's download in place of its source.
DOWNLOADS_BRANCH = "generated-notebooks"
BINDER = "https://mybinder.org"
COLAB = "https://colab.research.google.com"
#: The environment variable that gives the site's address, if GitHub Pages' usual one is wrong.
SITE_URL = "PCUTILS_SITE_URL"


def name() -> str | None:
    """Give ``OWNER/NAME`` when GitHub's workflow builds the book."""
    return os.environ.get("GITHUB_REPOSITORY") or None


def site_url() -> str | None:
    """Give the address of the published site, with no final slash, if it is known."""
    if given := os.environ.get(SITE_URL):
        return given.rstrip("/")
    repository = name()
    if not repository:
        return None
    owner, project = repository.split("/")
    host = f"{owner.lower()}.github.io"
    # GitHub serves the repository that is named after the host from the host's root.
    return f"https://{host}" if project.lower() == host else f"https://{host}/{project}"


def page_url(page: str, anchor: str = "") -> str | None:
    """Give the address of a page such as ``book/glossary``, if the site's is known."""
    site = site_url()
    return f"{site}/{page}.html{anchor}" if site else None


def built_commit() -> str:
    """Name the commit that is being built, or else its branch."""
    return os.environ.get("GITHUB_SHA") or BRANCH


def archive_url(revision: str) -> str:
    """Give the address of the source at a branch or commit, which pip installs without Git."""
    return f"https://github.com/{name()}/archive/{revision}.zip"


def theme_options() -> dict[str, Any]:
    """Give the theme's options for a link to the source."""
    if not name():
        return {}
    return {"repository_url": f"https://github.com/{name()}", "use_repository_button": True}


def run_online() -> str:
    """Say in Markdown how to run a chapter with nothing installed, if that is possible."""
    if not name():
        return ""
    return (
        "The quickest way needs no installation. Follow “Run it on Colab” under a chapter's title,"
        " and sign in to Google. “Run it on Binder” needs no account, but is slower to start."
    )


def install() -> str:
    """Say in Markdown how to get from Python alone to JupyterLab with the library."""
    if name():
        place = "a new folder"
        requirement = f"pcutils[lab] @ {archive_url(BRANCH)}"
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
        colab = f"{COLAB}/github/{name()}/blob/{DOWNLOADS_BRANCH}/{page}.ipynb"
        binder = f"{BINDER}/v2/gh/{name()}/{DOWNLOADS_BRANCH}?urlpath=lab/tree/{page}.ipynb"
        links.append(f'<a href="{colab}">Run it on Colab</a>')
        links.append(f'<a href="{binder}">Run it on Binder</a>')
    links.append('<a href="../book/index.html#run-it-yourself">Get pcutils</a>')
    return f'<p class="run-links">{" ".join(links)}</p>'
