# GitHub disables a scheduled workflow in an idle repository. Apart, it can't take book.yml with it.
name: Weekly

on:
  schedule:
    - cron: "17 4 * * 1"

jobs:
  book:
    uses: ./.github/workflows/book.yml
    permissions:
      contents: write # Only the job that publishes the notebooks takes this.
      pages: write
      id-token: write

  # Google Colab changes its packages every few weeks, and publishes their versions.
  colab:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: colab
        name: Get Colab's versions of Python and of its packages
        working-directory: ${{ runner.temp }}
        env:
          LISTS: https://raw.githubusercontent.com/googlecolab/backend-info/main
        run: |
          curl --fail --retry 3 --remote-name-all "$LISTS/os-info.txt" "$LISTS/pip-freeze.txt"
          version="$(grep --only-matching --perl-regexp '^Python \K\d+\.\d+' os-info.txt)"
          echo "python=$version" >> "$GITHUB_OUTPUT"
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ steps.colab.outputs.python }}
          cache: pip
      - name: Get the data
        run: make data
      - name: Install and run among Colab's packages
        env:
          PCUTILS_TEST_INSTALL: "1"
          PCUTILS_COLAB_ALL: "1"
          PCUTILS_COLAB_PINS: ${{ runner.temp }}/pip-freeze.txt
        run: make test ONLY=tests/install/test_colab.py
