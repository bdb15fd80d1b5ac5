// Draws the shapes, the policies, the table and the frontier. Each function gives HTML or SVG.

const Drawing = (() => {
  // Outlines in a box of 100 by 100. The colours help, but the outline alone tells them apart.
  const SHAPES = {
    star: { colour: "#b87900", path: "M50 5l12 32 35 2-27 22 9 34-29-19-29 19 9-34L3 39l35-2Z" },
    moon: { colour: "#332288", path: "M58 6A45 45 0 1 0 94 66 38 38 0 0 1 58 6Z" },
    square: { colour: "#11808c", path: "M13 13H87V87H13Z" },
    heart: { colour: "#b8478a", path: "M50 92 13 52A24 24 0 0 1 50 22 24 24 0 0 1 87 52Z" },
    triangle: { colour: "#555555", path: "M50 8 96 88H4Z" },
    ring: { colour: "#2a7fc0", path: "M50 6a44 44 0 1 0 .1 0ZM50 28a22 22 0 1 1-.1 0Z" },
  };

  const each = (items, draw) => items.map(draw).join("");

  function shape(name) {
    const { colour, path } = SHAPES[name];
    return `<svg class="play-shape" viewBox="0 0 100 100" role="img" aria-label="${name}">
      <path d="${path}" fill="${colour}"/></svg>`;
  }

  // The policies

  // At this opacity, the darkest cell still contrasts with its text.
  const DARKEST_CELL = 0.6;

  function policyRow({ block, counts, answersInState }, state) {
    const heading = `<th scope="row">${shape(block.shapeOfState[state])} S${state + 1}</th>`;
    if (answersInState[state] === 0) {
      return `<tr>${heading}<td colspan="${Task.ACTIONS.length}">No answers</td></tr>`;
    }
    const cells = each(Task.ACTIONS, (action) => {
      const share = counts[state][action] / answersInState[state];
      const opacity = Words.percent(DARKEST_CELL * share);
      const fill = `color-mix(in srgb, ${PLAY.colours[block.condition]} ${opacity}, white)`;
      const kind = action === Task.bestAction(state) ? "best" : "";
      return `<td class="${kind}" style="background: ${fill}">${Words.percent(share)}</td>`;
    });
    return `<tr>${heading}${cells}</tr>`;
  }

  function policy(measured) {
    const { block } = measured;
    const headings = each(
      Task.ACTIONS,
      (action) => `<th scope="col">A${action + 1} <small>${Task.keyOf(block, action)}</small></th>`,
    );
    return `<table class="play-policy">
      <caption>${Words.capitalised(block.condition)}</caption>
      <tr><td></td>${headings}</tr>
      ${each(Task.STATES, (state) => policyRow(measured, state))}
    </table>`;
  }

  function policies({ blocks }) {
    return each(blocks, policy);
  }

  // The table of measures

  function numbers({ blocks }) {
    const orDash = (value, write) => (value === undefined ? "–" : write(value));
    const interval = ({ low, high }) => `${Words.number(low)} to ${Words.number(high)}`;
    const rows = {
      "Answered trials": (block) => block.nAnswered,
      Misses: (block) => block.nMissed,
      "Reward per answer": (block) => orDash(block.reward, Words.number),
      "Complexity (bits)": (block) => orDash(block.complexity, Words.number),
      "Its 95% interval": (block) => (block.nAnswered > 0 ? interval(block) : "–"),
      "Response time (ms)": (block) => orDash(block.rt, Math.round),
    };
    const body = each(Object.entries(rows), ([name, write]) => {
      const cells = each(blocks, (block) => `<td>${write(block)}</td>`);
      return `<tr><th scope="row">${name}</th>${cells}</tr>`;
    });
    return `<table class="table">
      <thead><tr><th>Measure</th><th>Relaxed</th><th>Hurried</th></tr></thead>
      <tbody>${body}</tbody>
    </table>`;
  }

  // The frontier, the participants and the player

  // In the SVG's own units, which are about a pixel on a phone.
  const WIDTH = 360;
  const HEIGHT = 290;
  const AREA = { left: 46, right: 352, top: 8, bottom: 246 };
  // The axes cover at least this much, which holds every contour and the whole frontier.
  const BITS = { least: -0.3, most: 1.65, ticks: [-1, -0.5, 0, 0.5, 1, 1.5] };
  const REWARD = { least: 0.3, most: 1.07, ticks: [0, 0.2, 0.4, 0.6, 0.8, 1] };
  // An axis that must stretch to hold a point goes so far beyond it.
  const ROOM = 0.05;
  // The conditions differ in line and in marker, as well as in colour.
  const DASHES = { relaxed: "none", hurried: "4 3" };
  // The diamond fits inside the circle, so that both show when the points coincide.
  const MARKERS = { relaxed: "M0-8.5a8.5 8.5 0 1 0 .01 0Z", hurried: "M0-8 8 0 0 8-8 0Z" };

  // `place` turns a value into a position, from `start` to `end`.
  function axis(range, values, start, end) {
    const least = Math.min(range.least, ...values.map((value) => value - ROOM));
    const place = (value) => start + ((value - least) / (range.most - least)) * (end - start);
    return { place, ticks: range.ticks.filter((tick) => tick >= least) };
  }

  function frame(x, y) {
    const { left, right, top, bottom } = AREA;
    const xTicks = each(
      x.ticks,
      (tick) => `<g transform="translate(${x.place(tick)} ${bottom})">
        <path d="M0 0v4" stroke="currentColor"/>
        <text y="18">${String(tick).replace("-", "−")}</text></g>`,
    );
    const yTicks = each(
      y.ticks,
      (tick) => `<g transform="translate(${left} ${y.place(tick)})">
        <path d="M0 0h-4" stroke="currentColor"/>
        <text x="-7" y="4" text-anchor="end">${tick.toFixed(1)}</text></g>`,
    );
    return `<path d="M${x.place(0)} ${top}V${bottom}" stroke="${PLAY.colours.guide}"/>
      <path d="M${left} ${top}V${bottom}H${right}" fill="none" stroke="currentColor"/>
      ${xTicks}${yTicks}
      <text x="${(left + right) / 2}" y="${HEIGHT - 6}">Policy complexity (bits)</text>
      <text transform="translate(12 ${(top + bottom) / 2}) rotate(-90)">Reward per answer</text>`;
  }

  function line(points, x, y) {
    return points.map(([bits, reward]) => `${x.place(bits)},${y.place(reward)}`).join(" ");
  }

  function contourStyle(condition) {
    const colour = PLAY.colours[condition];
    return `fill="${colour}" fill-opacity="0.1" stroke="${colour}" stroke-opacity="0.8"
      stroke-dasharray="${DASHES[condition]}"`;
  }

  function contour({ condition, points }, x, y) {
    return `<polygon points="${line(points, x, y)}" ${contourStyle(condition)}/>`;
  }

  function frontier(x, y) {
    const [endBits, endReward] = PLAY.frontier.at(-1);
    return `<polyline points="${line(PLAY.frontier, x, y)}" fill="none"
        stroke="${PLAY.colours.frontier}" stroke-width="2"/>
      <text x="${x.place(endBits)}" y="${y.place(endReward)}" dy="-8"
        text-anchor="end">Frontier</text>`;
  }

  function marker(condition, left, top) {
    return `<path d="${MARKERS[condition]}" transform="translate(${left} ${top})"
      fill="${PLAY.colours[condition]}" stroke="white" stroke-width="1.5"/>`;
  }

  function point({ block, complexity, low, high, reward }, x, y) {
    const top = y.place(reward);
    return `<g class="play-point">
      <path d="M${x.place(low)} ${top}H${x.place(high)}" stroke="${PLAY.colours[block.condition]}"
        stroke-width="2.5" stroke-linecap="round"/>
      ${marker(block.condition, x.place(complexity), top)}</g>`;
  }

  function plane({ blocks }) {
    const shown = blocks.filter((block) => block.nAnswered > 0);
    const lows = shown.map((block) => block.low);
    const rewards = shown.map((block) => block.reward);
    const x = axis(BITS, lows, AREA.left, AREA.right);
    const y = axis(REWARD, rewards, AREA.bottom, AREA.top);
    const description = `Reward against policy complexity, with the frontier, the participants'
      contours, and a point for each answered block. The table below has the points' values.`;
    return `<svg class="play-plane" viewBox="0 0 ${WIDTH} ${HEIGHT}" text-anchor="middle"
        role="img" aria-label="${description}">
      ${frame(x, y)}
      ${each(PLAY.contours, (outline) => contour(outline, x, y))}
      ${frontier(x, y)}
      ${each(shown, (block) => point(block, x, y))}
    </svg>`;
  }

  function legend(who) {
    const entry = (symbol, text) =>
      `<li><svg viewBox="-12 -10 24 20" aria-hidden="true">${symbol}</svg> ${text}</li>`;
    const player = each(Task.CONDITIONS, (condition) =>
      entry(marker(condition, 0, 0), `${Words.capitalised(who.name)}, ${condition}`),
    );
    const participants = each(Task.CONDITIONS, (condition) => {
      const own = PLAY.contours.filter((outline) => outline.condition === condition);
      const shares = own.map((outline) => Words.percent(outline.share)).join(" and ");
      const symbol = `<ellipse rx="11" ry="7" ${contourStyle(condition)}/>`;
      return entry(symbol, `${shares} of participants, ${condition}`);
    });
    return `<ul class="play-legend">${player}${participants}</ul>`;
  }

  return { shape, policies, numbers, plane, legend };
})();
