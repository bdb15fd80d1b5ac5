// Puts a figure or page first when the query names it, and keeps folded code out of the excerpts.
// tools/site.py defines FIGURES. This runs after Sphinx's script loads and before it searches.

// "5c" or "s3". It captures the number and the panel.
const NUMBER_AND_PANEL = /(?:\b|(?<=fig|figure|table|lai|liu))(s?\d)\s?([a-i]?)\b/;
// The parts of a citation such as "Lai & Gershman (2024),".
const CITATION = /lai|liu|gershman|\band\b|\bet al\b|\d{4}|\W/g;

function parseName(text) {
  const lower = text.toLowerCase();
  const [, number, panel] = lower.match(NUMBER_AND_PANEL) ?? [];
  const author = lower.match(/\b(lai|liu)/)?.[0];
  let kind = lower.match(/\b(fig|table|appendix)/)?.[0];

  // With no such word, "Lai 5C" and "S3" still name figures, but "Lai Task 1" does not.
  const otherWords = lower.replace(NUMBER_AND_PANEL, "").replace(CITATION, "");
  if (!otherWords) kind = "fig";
  return { author, kind, number, panel };
}

function figuresNamed(query) {
  const wanted = parseName(query);
  const found = FIGURES.filter(({ name }) => {
    const { author, kind, number, panel } = parseName(name);
    return (
      kind === wanted.kind &&
      number === wanted.number &&
      author === (wanted.author ?? author) &&
      (panel === wanted.panel || !panel || !wanted.panel)
    );
  });
  const places = new Map(); // One of our figures can redraw several panels.
  for (const figure of found.sort((a, b) => a.name.localeCompare(b.name))) {
    const place = `${figure.page}#${figure.anchor}`;
    if (!places.has(place)) places.set(place, figure);
  }
  return [...places.values()];
}

// Sphinx ignores the digit in "Task 3", and a query that is less than half of a title.
function isNamed(title, query) {
  const [name] = title.toLowerCase().split(":");
  return name === query.toLowerCase().trim();
}

const { _performSearch: searchPages, htmlToText } = Search;

// Sphinx lists results last to first, each as [page, title, anchor, description, score, file].
Search._performSearch = (query, ...terms) => {
  const pages = searchPages(query, ...terms);
  const named = pages.filter(([, title]) => isNamed(title, query));
  const others = pages.filter((result) => !named.includes(result));
  const figures = figuresNamed(query).map(({ name, page, anchor, title }) => {
    return [page, `${name}, in ${title}`, `#${anchor}`, null, 100];
  });
  return [...others, ...named, ...figures.reverse()];
};

Search.htmlToText = (html, anchor) => {
  const page = new DOMParser().parseFromString(html, "text/html");
  const unwanted = "details .cell_input, summary, .run-links, .onlyprint, .bd-header-article";
  page.querySelectorAll(unwanted).forEach((element) => element.remove());
  return htmlToText(page.documentElement.outerHTML, anchor);
};
