// Prepares a page of the site to be printed as a chapter of the PDF, and gives its headings.
// `urls` lists all the pages that are printed, and `firstPage` is this chapter's first number.
({ urls, firstPage }) => {
  const article = document.querySelector("article");

  for (const link of article.querySelectorAll("a[href]")) {
    if (link.origin !== location.origin) continue;
    if (urls.includes(link.origin + link.pathname)) {
      // With a query, even a link within this page keeps its address, for binding.py to redirect.
      link.search = "printed";
    } else {
      link.removeAttribute("href"); // It would lead to a server that is gone.
    }
  }

  // Chromium records where an anchor was printed only if the same page links to it.
  for (const target of article.querySelectorAll("[id]")) {
    const link = document.createElement("a");
    link.href = `#${target.id}`;
    link.hidden = true;
    document.body.append(link);
  }

  // A solution ends by passing its own check, which tells a reader of paper nothing.
  for (const paragraph of article.querySelectorAll(".tag_solution .cell_output > p")) {
    if (paragraph.textContent === "Right.") paragraph.remove();
  }

  article.querySelectorAll(".headerlink").forEach((sign) => sign.remove());
  const headings = [...article.querySelectorAll("section > h2")];
  const sections = headings.map((heading) => [heading.parentElement.id, heading.textContent]);

  // The sidebar names this page's part. The front page is in none, and has the book's own title.
  const caption = document.querySelector(".bd-sidenav.current")?.previousElementSibling;
  const part = caption?.textContent ?? "";
  const title = part ? article.querySelector("h1").textContent : "Overview";

  // print.css puts these in the margins. JSON quotes a string as CSS does.
  const style = document.documentElement.style;
  style.setProperty("--part", JSON.stringify(part));
  style.setProperty("--chapter", JSON.stringify(title));
  style.setProperty("--first-page", firstPage);

  return { part, title, sections };
};
