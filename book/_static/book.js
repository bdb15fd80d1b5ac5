// What every page does for its reader.

const typeset = new Promise((resolve) => addEventListener("load", resolve))
  .then(() => window.MathJax?.startup?.promise)
  .then(() => document.fonts.ready);

function create(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// The paragraph, claim or cell that the address points to, if any.
function linkedPart() {
  const anchor = document.getElementById(location.hash.slice(1));
  return anchor?.closest("p, .claim-box, div.cell") ?? anchor;
}

// A link opens the fold that holds its target, or that is its target, and brings it into view.
// Any other scrolling is left to the browser, which knows where the reader was before Back.
function unfold() {
  const target = linkedPart();
  const fold = target?.closest("details") ?? target?.querySelector(":scope > details:has(img)");
  if (!fold || fold.open) return;
  fold.open = true;
  target.scrollIntoView();
}
addEventListener("hashchange", unfold);
unfold();

// Typesetting and images move the target after the browser has scrolled to it.
let readerHasMoved = false;
typeset.then(() => {
  const arrived = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (arrived && !readerHasMoved) linkedPart()?.scrollIntoView();
});
for (const type of ["wheel", "touchmove", "keydown"]) {
  addEventListener(type, () => (readerHasMoved = true), { once: true, passive: true });
}

// A tap shows a figure at full size or more, in a window that scrolls.
function enlarge(image) {
  const dialog = create("dialog", { className: "enlarged", ariaLabel: "Enlarged figure" });
  const copy = create("img", { src: image.src, alt: image.alt });
  copy.style.setProperty("--width", image.style.width);
  copy.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  const frame = create("div", { tabIndex: 0 });
  frame.append(copy);
  dialog.append(create("button", { textContent: "Close" }), frame);
  dialog.addEventListener("click", () => dialog.close());
  // Sphinx's highlighter would otherwise take the Escape key.
  dialog.addEventListener("keydown", (event) => event.stopPropagation());
  dialog.addEventListener("close", () => {
    dialog.remove();
    if (history.state?.enlarged !== undefined) history.back();
  });
  // A step back to an address with an anchor sends the focus there, just after this event.
  const refocus = () => setTimeout(() => image.parentElement.focus());
  addEventListener("popstate", refocus, { once: true });
  document.body.appendChild(dialog).showModal();
  markOverflow(frame);
}

// An enlarged figure fills the screen like a new page. So it is a step in the browser's history:
// Back closes it, and Forward opens it again.
const figures = [...document.querySelectorAll(".cell_output img")];

function followHistory() {
  const wanted = figures[history.state?.enlarged];
  const open = document.querySelector("dialog.enlarged");
  if (wanted && !open) enlarge(wanted);
  if (open && !wanted) open.close();
}
addEventListener("popstate", followHistory);

for (const [index, image] of figures.entries()) {
  const button = create("button", { className: "enlarge", title: "Enlarge" });
  (image.closest("a") ?? image).replaceWith(button);
  button.append(image);
  button.addEventListener("click", () => {
    history.pushState({ enlarged: index }, "");
    enlarge(image);
  });
}

// An equation that nearly fits is made to.
function shrink(equation) {
  equation.style.fontSize = "";
  const share = equation.clientWidth / equation.scrollWidth;
  if (share < 1 && share > 0.75) equation.style.fontSize = `${Math.floor(100 * share) - 1}%`;
}

// What is too wide fades where it is cut, and a table, equation or figure also says so.
function markOverflow(box) {
  const cue = create("div", { className: "scroll-cue", hidden: true });
  cue.textContent = "Scroll sideways for the rest →";
  if (!box.matches("pre")) box.before(cue);
  const update = () => {
    if (box.matches(".math")) shrink(box);
    const beyond = box.scrollWidth - box.clientWidth;
    cue.hidden = beyond <= 1;
    box.classList.toggle("cut", beyond - box.scrollLeft > 1);
    if (!cue.hidden) box.tabIndex = 0;
  };
  const sizes = new ResizeObserver(() => requestAnimationFrame(update));
  [box, box.firstElementChild].forEach((element) => element && sizes.observe(element));
  box.addEventListener("scroll", update, { passive: true });
  typeset.then(update);
}

const python = ":is(.cell_input, .highlight-python, .doctest) pre";
document
  .querySelectorAll(`.pst-scrollable-table-container, div.math, ${python}`)
  .forEach(markOverflow);

// On a phone the tables of contents are drawers, which should close after a choice.
for (const drawer of document.querySelectorAll("dialog[id$='-sidebar-modal']")) {
  drawer.addEventListener("click", (event) => event.target.closest("a") && drawer.close());
}

// Without this, a host that serves notebooks as text would show the file rather than save it.
for (const link of document.querySelectorAll(".btn-download-source-button")) {
  link.download = "";
  link.removeAttribute("target");
}

// The dark theme's text is too pale for paper.
addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const chosen = dataset.theme;
  dataset.theme = "light";
  addEventListener("afterprint", () => (dataset.theme = chosen), { once: true });
});
