title: Policy compression
author: The book's contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, ".*", "**.ipynb_checkpoints"]

execute:
  execute_notebooks: "off" # papermill executes them first: see tools/build.py

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, substitution]

html:
  use_issues_button: false
  use_repository_button: false
  home_page_in_navbar: false

launch_buttons:
  binderhub_url: ""
  colab_url: ""

sphinx:
  local_extensions:
    tools.site: .
  config:
    extensions: # Jupyter Book's own list, less Thebe, which calls an outside server
      - jupyter_book
      - myst_nb
      - sphinx-mathjax-offline
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinxcontrib.bibtex
      - tools.site
    html_css_files: [book.css, print.css]
    html_context: { default_mode: auto }
    nb_render_markdown_format: myst
    myst_heading_anchors: 3
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    html_static_path: [book/_static, pcutils/book/explore.js]
    html_favicon: book/_static/icon.svg
    copybutton_exclude: .linenos, .gp, .go # copy an example without its >>> and its output
    default_role: code
    nitpick_ignore_regex: [["py:.*", ".*"]] # types in docstrings are not links
    autodoc_typehints: none
    napoleon_use_param: false
    napoleon_use_rtype: false
    napoleon_use_ivar: true
