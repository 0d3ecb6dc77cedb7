// The chart of one series: a plot for each metric and one for the score, which zoom together.
"use strict";

const SPANS = [
  ["15m", 900],
  ["1h", 3600],
  ["6h", 21600],
  ["1d", 86400],
  ["7d", 604800],
  ["All", Infinity],
];
const SHORTEST_RANGE = 0.01;
const LEGEND = {
  value: "value",
  expected: "expected",
  band: "normal band",
  anomalous: "anomalous",
  incident: "incident",
  labelled: "labelled",
};

class Chart {
  #title = element("div", { class: "chart-title" });
  #remark = element("p", { class: "remark" });
  #plots = element("div", {
    class: "plots",
    tabindex: 0,
    role: "group",
    "aria-label": "Plots. The arrows pan, + and − zoom, and 0 shows all.",
  });
  #legend = element("ul", { class: "legend" });
  #buttons = SPANS.map(([text, span]) =>
    Object.assign(element("button", { type: "button" }, text), { onclick: () => this.#zoom(span) }),
  );
  #view = Infinity; // the latest so many seconds, or a fixed range
  #shown = { subplots: [], incidents: [] };

  constructor(panel) {
    const ranges = element("div", { class: "ranges", role: "group", "aria-label": "Time range" }, ...this.#buttons);
    const hint = element("p", { class: "faint" }, "Drag to zoom, double-click for all. Times are UTC.");
    panel.append(
      element("header", {}, this.#title, ranges),
      this.#remark,
      this.#plots,
      element("footer", {}, this.#legend, hint),
    );
    this.#plots.addEventListener("keydown", (event) => this.#onKey(event));
    redrawOnChange(panel, () => this.#draw());
  }

  /** `shown` has `series`, `detector`, `subplots` of points in order of time, `incidents`, and maybe `labels` and a `remark`. */
  show(shown, view = this.#view) {
    const names = (chart) => JSON.stringify([chart.series, chart.detector, chart.subplots.map((subplot) => subplot.name)]);
    const other = names(shown) !== names(this.#shown);
    [this.#shown, this.#view] = [shown, view];
    if (other) this.#build();
    setText(this.#remark, shown.remark ?? "");
    this.#draw();
  }

  /** A range around an incident; for an open one, a span that follows the latest sample. */
  static around({ start, end }, subplots) {
    const times = subplots[0]?.points.time;
    if (!times?.length) return Infinity;
    const margin = Math.max(
      2 * ((end ?? times.at(-1)) - start),
      start - times[Math.max(firstFrom(times, start) - 150, 0)],
      1,
    );
    return end === null
      ? times.at(-1) - start + margin
      : [Math.max(start - margin, times[0]), Math.min(end + margin, times.at(-1))];
  }

  get dragging() {
    return document.querySelector(".dragcover") !== null;
  }

  #build() {
    const { series, detector, subplots, labels } = this.#shown,
      { name, labels: pairs } = readKey(series);
    const chips = pairs.map((pair) => element("span", { class: "chip" }, pair));
    this.#title.replaceChildren(
      element("h2", {}, name),
      ...chips,
      element("span", { class: "faint" }, detector && `detector ${detector}`),
    );
    this.#plots.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
    const titles = subplots.length ? [...subplots.map((subplot) => subplot.name), "score"] : [];
    this.#plots.replaceChildren(
      ...titles.map((title) =>
        element("div", {}, title && element("h3", {}, title), element("div", { class: "plot" })),
      ),
    );
    const alone = !subplots[0]?.name,
      used = { band: alone, anomalous: alone, labelled: labels?.length > 0 };
    const explained = Object.entries(LEGEND).filter(([kind]) => subplots.length && (used[kind] ?? true));
    this.#legend.replaceChildren(...explained.map(([kind, text]) => element("li", { class: kind }, text)));
  }

  get #extent() {
    const times = this.#shown.subplots[0].points.time;
    return times[0] < times.at(-1) ? [times[0], times.at(-1)] : [times[0] - 1, times[0] + 1];
  }

  get #range() {
    const [first, last] = this.#extent;
    if (Array.isArray(this.#view) && this.#view[0] < this.#view[1]) return this.#view;
    return this.#view > 0 ? [Math.max(first, last - this.#view), last] : [first, last];
  }

  #draw() {
    const { subplots, incidents, labels = [] } = this.#shown;
    this.#buttons.forEach((button, i) => {
      button.setAttribute("aria-pressed", SPANS[i][1] === this.#view);
      button.hidden = !subplots.length || (SPANS[i][1] < Infinity && SPANS[i][1] >= this.#extent[1] - this.#extent[0]);
    });
    if (!subplots.length) return;
    const range = this.#range,
      plots = this.#plots.querySelectorAll(".plot");
    const during = (severity) =>
      incidents.filter((each) => each.severity === severity).map((each) => [each.start, each.end]);
    const shapes = ["warning", "critical"].flatMap((severity) =>
      spanShapes(during(severity), range, { fillcolor: tint(severity, 0.14) }),
    );
    const marks = spanShapes(labels, range, {
      name: "labelled",
      fillcolor: colour("labelled"),
      y0: 0.97,
      line: { color: colour("labelled"), width: 3 },
    });
    const points = subplots.map((subplot) =>
      visiblePoints(subplot.points, range, Math.max(plots[0].clientWidth - 68, 100) / 1.5),
    );
    const room = Math.max(...points.map((each) => valueAxis(each).room)); // the same for all, to keep them aligned
    points.forEach((each, i) =>
      this.#plot(
        plots[i],
        valueTraces(each, !subplots[i].name),
        Math.max(266 / subplots.length - 14, 76),
        range,
        { ...valueAxis(each), room },
        [...shapes, ...(i ? [] : marks)],
      ),
    );
    const top = Math.max(1.3, ...points[0].map((each) => scoreHeight(each.score) || 0)) * 1.08;
    const ticks = top > 3.5 ? [1, 1000, 1e6] : [0, 1, 10, 100];
    const threshold = {
      type: "line",
      xref: "paper",
      x0: 0,
      x1: 1,
      y0: 1,
      y1: 1,
      line: { color: colour("critical"), width: 1, dash: "dot" },
    };
    const axis = { room, range: [0, top], tickvals: ticks.map(scoreHeight), ticktext: ticks.map(formatCount) };
    this.#plot(plots[subplots.length], scoreTraces(points[0]), 104, range, axis, [...shapes, threshold], true);
  }

  #plot(target, traces, height, range, yaxis, shapes, showticklabels = false) {
    const margin = (range[1] - range[0]) / 150; // or the latest sample would be half hidden
    const xaxis = {
      type: "date",
      range: [range[0] - margin, range[1] + margin].map(isoTime),
      showticklabels,
      hoverformat: "%Y-%m-%d %H:%M:%S",
      spikecolor: colour("faint"),
      spikethickness: -2,
    };
    const isNew = !target.data,
      more = { shapes, hovermode: "x unified", width: target.clientWidth };
    Plotly.react(target, traces, plotLayout(height, xaxis, yaxis, more), PLOT_CONFIG);
    if (!isNew) return;
    target.on("plotly_doubleclick", () => this.#zoom(Infinity));
    target.on("plotly_relayout", (change) => {
      const { r2l, range: chosen } = target._fullLayout.xaxis;
      if (Object.keys(change).some((key) => key.startsWith("xaxis.range")))
        this.#zoom(chosen.map((end) => r2l(end) / 1000));
    });
  }

  #zoom(view) {
    if (Array.isArray(view)) {
      const [first, last] = this.#extent,
        span = Math.max(view[1] - view[0], SHORTEST_RANGE);
      const from = Math.max(Math.min(view[0], last - span), first);
      view = span >= last - first ? Infinity : [from, from + span];
    }
    this.#view = view;
    this.#draw();
  }

  #onKey(event) {
    const moves = { ArrowLeft: [-1, -1], ArrowRight: [1, 1], "+": [1, -1], "=": [1, -1], "-": [-2, 2], 0: [] };
    const move = moves[event.key];
    if (!move || !this.#shown.subplots.length || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    const range = this.#range,
      quarter = (range[1] - range[0]) / 4;
    this.#zoom(move.length ? range.map((end, i) => end + move[i] * quarter) : Infinity);
  }
}
