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
      - if: matrix.python == '3.13'
        uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html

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
