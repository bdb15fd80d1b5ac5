// Draws the figures that pcutils.book.explorable describes. Every view is already in the page.

function addControl(bar, { label, values, slider, start }) {
  const wrapper = bar.appendChild(document.createElement("label"));
  wrapper.append(label);
  const input = wrapper.appendChild(document.createElement(slider ? "input" : "select"));
  if (slider) {
    Object.assign(input, { type: "range", min: 0, max: values.length - 1, value: start });
    const output = wrapper.appendChild(document.createElement("output"));
    const show = () => input.setAttribute("aria-valuetext", (output.value = values[input.value]));
    input.addEventListener("input", show);
    addEventListener("pageshow", () => setTimeout(show));
    show();
  } else {
    input.append(...values.map((value, index) => new Option(value, index)));
    input.value = start;
  }
  return input;
}

function styled(layout) {
  const axis = { automargin: true, showgrid: false, showline: true, ticks: "outside", zeroline: false };
  const look = {
    font: { color: "#222", size: 12 },
    legend: { orientation: "h", y: 0, yanchor: "bottom", yref: "container" },
    margin: { b: 45, l: 50, r: 10, t: 35 },
    title: { font: { size: 13 } },
    xaxis: { ...axis, fixedrange: true },
    yaxis: { ...axis, fixedrange: true },
  };
  return { ...layout, height: undefined, template: { layout: look } };
}

function explore(root) {
  const { controls, layouts, views, traces } = JSON.parse(root.querySelector("script").textContent);
  const text = root.querySelector("p");
  text.setAttribute("aria-live", "polite");
  const [bar, grid] = ["controls", "panels"].map((className) =>
    root.insertBefore(Object.assign(document.createElement("div"), { className }), text),
  );
  const inputs = controls.map((control) => addControl(bar, control));
  const panels = layouts.map(({ height = 320 }) => {
    // Plotly refits a figure to its box on a redraw or resize, so the box must have the height.
    const panel = grid.appendChild(document.createElement("div"));
    panel.style.setProperty("--height", `${height}px`);
    return panel;
  });

  function draw() {
    const index = inputs.reduce((i, input, k) => i * controls[k].values.length + +input.value, 0);
    text.textContent = views[index].text;
    panels.forEach((panel, k) => {
      const data = views[index].panels[k].map((trace) => structuredClone(traces[trace]));
      const layout = styled(structuredClone(layouts[k]));
      Plotly.react(panel, data, layout, { displayModeBar: false, responsive: true });
    });
  }
  bar.addEventListener("input", draw);
  // After Back, the browser restores the controls, around this event and without one of their own.
  addEventListener("pageshow", () => setTimeout(draw));
  draw();
}

document.addEventListener("DOMContentLoaded", () =>
  document.querySelectorAll(".explorable").forEach(explore),
);
