// Turns points into Plotly's traces. Plotly reads markup in its texts, so it is given numbers and times alone.
"use strict";

const FIELDS = ["time", "low", "high", "expected", "lower", "upper", "score"];
const RIGHT_MARGIN = 10; // pixels

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const tint = (name, share) =>
  `rgba(${colour(name)
    .match(/\w\w/g)
    .map((pair) => parseInt(pair, 16))},${share})`;
const least = (a, b) => (b < a || a !== a ? b : a);
const most = (a, b) => (b > a || a !== a ? b : a);

function firstFrom(times, time) {
  let [start, end] = [0, times.length];
  while (start < end) {
    const middle = (start + end) >> 1;
    if (times[middle] < time) start = middle + 1;
    else end = middle;
  }
  return start;
}

/** At most about `count` points for the range. Each keeps the extremes and the highest score of those it stands for. */
function visiblePoints(points, [from, to], count) {
  const { time, low, high, expected, lower, upper, score } = points;
  const end = Math.min(firstFrom(time, to) + 1, time.length),
    step = (to - from) / count,
    merged = [];
  for (let start = Math.max(firstFrom(time, from) - 1, 0), next; start < end; start = next) {
    const until = from + (Math.floor((time[start] - from) / step) + 1) * step;
    const point = { low: NaN, high: NaN, lower: NaN, upper: NaN, score: NaN };
    let worst = start;
    for (next = start; next < end && (next === start || time[next] < until); next++) {
      point.low = least(point.low, low[next]);
      point.high = most(point.high, high[next]);
      point.lower = least(point.lower, lower[next]);
      point.upper = most(point.upper, upper[next]);
      if (!(score[next] <= point.score) && score[next] === score[next]) [worst, point.score] = [next, score[next]];
    }
    const shown = point.score > 1 ? worst : (start + next - 1) >> 1;
    if (point.score > 1) [point.lower, point.upper] = [lower[worst], upper[worst]];
    merged.push(Object.assign(point, { time: time[shown], x: isoTime(time[shown]), expected: expected[shown] }));
  }
  return merged;
}

/** The area between two fields, broken where either is unknown. */
function area(points, bottom, top, style) {
  const x = [],
    y = [];
  let run = [];
  for (const point of [...points, {}]) {
    if (Number.isFinite(point[bottom]) && Number.isFinite(point[top])) {
      run.push(point);
    } else if (run.length) {
      for (const each of run) (x.push(each.x), y.push(each[top]));
      for (const each of run.reverse()) (x.push(each.x), y.push(each[bottom]));
      (x.push(null), y.push(null));
      run = [];
    }
  }
  return { x, y, mode: "lines", fill: "toself", hoverinfo: "skip", ...style };
}

const farthest = ({ low, high, expected }) => (expected - low > high - expected ? low : high);

function describePoint({ low, high, expected, lower, upper }) {
  const format = (number) =>
    formatNumber(number, Math.min(5 + Math.max(Math.floor(Math.log10(Math.abs(high) / (upper - lower))) || 0, 0), 15));
  const lines = [low === high ? format(high) : `${format(low)} to ${format(high)}`];
  if (Number.isFinite(expected)) lines.push(`expected ${format(expected)}`);
  if (Number.isFinite(upper - lower)) lines.push(`band ${format(lower)} to ${format(upper)}`);
  return lines.join("<br>");
}

/** A metric that is scored with others gets no marks, since the score may be another's doing. */
function valueTraces(points, alone) {
  const x = points.map((each) => each.x),
    odd = points.filter((each) => alone && each.score > 1);
  const text = points.map(
    (each) =>
      `${describePoint(each)}<br>${Number.isNaN(each.score) ? "warming up" : `score ${formatScore(each.score)}`}`,
  );
  const dots = { color: colour("accent"), size: 4, opacity: points.length < 60 ? 1 : 0 };
  return [
    area(points, "lower", "upper", { name: "band", fillcolor: tint("accent", 0.15), line: { width: 0 } }),
    area(points, "low", "high", {
      name: "value",
      fillcolor: tint("accent", 0.7),
      line: { color: colour("accent"), width: 1.2 },
    }),
    {
      name: "expected",
      x,
      y: points.map((each) => each.expected),
      mode: "lines",
      hoverinfo: "skip",
      line: { color: colour("faint"), width: 1, dash: "dot" },
    },
    {
      name: "anomalous",
      x: odd.map((each) => each.x),
      y: odd.map(farthest),
      mode: "markers",
      hoverinfo: "skip",
      marker: { color: colour("critical"), size: 5 },
    },
    {
      name: "reading",
      x,
      y: points.map(farthest),
      text,
      mode: dots.opacity ? "markers" : "lines",
      marker: dots,
      line: { width: 0, color: colour("accent") },
      hovertemplate: "%{text}<extra></extra>",
    },
  ];
}

/** Scores above 1 are squeezed, so that one huge score does not flatten the rest against the axis. */
const scoreHeight = (score) => (score > 1 ? 1 + Math.log10(score) : score);

function scoreTraces(points) {
  const [x, y, text] = [
    (each) => each.x,
    (each) => scoreHeight(each.score),
    (each) => `score ${formatScore(each.score)}`,
  ].map((read) => points.map(read));
  return [
    {
      name: "score",
      x,
      y,
      text,
      mode: "lines",
      line: { color: colour("faint"), width: 1 },
      hovertemplate: "%{text}<extra></extra>",
    },
  ];
}

/** Shades for time spans. Those that touch on the screen are joined, since thousands of shapes would be slow. */
function spanShapes(spans, [from, to], style) {
  const pixel = (to - from) / 500,
    joined = [];
  const visible = spans
    .map(([start, end]) => [Math.max(start, from), Math.min(end ?? to, to)])
    .filter(([start, end]) => start <= end);
  for (const [start, end] of visible.sort((a, b) => a[0] - b[0])) {
    const last = joined.at(-1);
    if (last && start <= last[1] + pixel) last[1] = Math.max(last[1], end);
    else joined.push([start, Math.max(end, start + pixel)]);
  }
  return joined.map(([start, end]) => ({
    type: "rect",
    x0: isoTime(start),
    x1: isoTime(end),
    yref: "paper",
    y0: 0,
    y1: 1,
    layer: "below",
    line: { width: 0 },
    ...style,
  }));
}

function incidentShapes(incidents, range) {
  return ["warning", "critical"].flatMap((severity) => {
    const spans = incidents.filter((each) => each.severity === severity).map((each) => [each.start, each.end]);
    return spanShapes(spans, range, { fillcolor: tint(severity, 0.14) });
  });
}

/** How to label an axis of these points' values, and the room in pixels that the labels need. */
function valueAxis(points) {
  const lowest = points.reduce((low, each) => least(low, each.low), NaN);
  const highest = points.reduce((high, each) => most(high, each.high), NaN);
  const size = Math.max(Math.abs(lowest), Math.abs(highest));
  const digits = highest > lowest ? Math.log10(size / (highest - lowest)) : 0;
  const prefixed = size > 1e-12 && size < 1e13; // beyond its prefixes, Plotly needs inline styles for exponents
  return { exponentformat: prefixed ? "SI" : "e", room: (prefixed ? 58 : 76) + 7 * Math.max(Math.ceil(digits) - 2, 0) };
}

function plotLayout(height, xaxis, { room = 58, ...yaxis }, more) {
  const axis = { gridcolor: colour("grid"), zeroline: false };
  return {
    height,
    margin: { l: room, r: RIGHT_MARGIN, t: 6, b: xaxis.showticklabels === false ? 6 : 38 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { color: colour("faint"), family: getComputedStyle(document.body).fontFamily, size: 11 },
    hoverlabel: { bgcolor: colour("raised"), bordercolor: colour("edge"), font: { color: colour("text"), size: 12 } },
    showlegend: false,
    xaxis: { ...axis, ticklabelstandoff: 4, ...xaxis },
    yaxis: { ...axis, fixedrange: true, ticklabelstandoff: 5, exponentformat: "SI", ...yaxis },
    ...more,
  };
}

/** Calls `draw` soon, and again whenever the width or the colour scheme changes. */
function redrawOnChange(panel, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (width !== panel.clientWidth) requestAnimationFrame(draw);
    width = panel.clientWidth;
  }).observe(panel);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

const PLOT_CONFIG = { displayModeBar: false, showTips: false, doubleClick: false, showAxisRangeEntryBoxes: false };
