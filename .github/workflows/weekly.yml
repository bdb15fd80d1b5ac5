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
