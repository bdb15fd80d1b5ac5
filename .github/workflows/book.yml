name: Book

on:
  push:
  pull_request:
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      # GitHub limits downloads. The weekly run does without the cache, to check the addresses.
      - if: github.event_name != 'schedule'
        uses: actions/cache@v6
        with:
          path: ~/.cache/pcutils
          key: data-${{ hashFiles('pcutils/data/registry.txt') }}
          restore-keys: data-
      # The tests come before the build, which would replace the committed values that they check.
      - name: Get the data
        run: make data
      - name: Lint and test
        run: bash .ci/run
      - name: Execute every chapter and build the book
        run: make book STRICT=1
        env:
          PCUTILS_SITE_URL: ${{ vars.PCUTILS_SITE_URL }}
      - if: matrix.python == '3.13'
        uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - if: matrix.python == '3.13'
        uses: actions/upload-artifact@v7
        with:
          name: downloads
          path: _build/html/_sources/notebooks

  deploy:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5

  # Colab and Binder open a notebook from a repository, not from a site. So a branch holds a copy
  # of the source with the downloads as its notebooks. This job runs only if deploy did. It is the
  # only one that can push, so it runs none of the project's code.
  publish-notebooks:
    needs: deploy
    runs-on: ubuntu-latest
    concurrency: generated-notebooks
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/download-artifact@v8
        with:
          name: downloads
          path: notebooks
      - name: Replace the branch with one commit
        run: |
          git checkout --quiet --orphan generated-notebooks
          git rm --quiet -r --force .github  # A workflow's token may not push workflows.
          git add notebooks
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git commit --quiet --message "Generate the notebooks of $GITHUB_SHA"
          git push --force origin generated-notebooks
