// Plots that zoom together: the metrics of a series above its score, or the suspects of a problem above its timeline.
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

/** Or the latest sample would be half hidden. */
const withMargin = ([from, to]) => [from - (to - from) / 150, to + (to - from) / 150];

class Chart {
  #title = element("div", { class: "chart-title" });
  #remark = element("p", { class: "remark" });
  #plots = element("div", {
    class: "plots",
    tabindex: 0,
    role: "group",
    "aria-label": "Plots. The arrows pan, + and − zoom, and 0 shows all.",
  });
  #timeline = new Timeline();
  #legend = element("ul", { class: "legend" });
  #buttons = SPANS.map(([text, span]) =>
    Object.assign(element("button", { type: "button" }, text), { onclick: () => this.#zoom(span) }),
  );
  #view = Infinity; // the latest so many seconds, or a fixed range
  #shown = { title: [], subplots: [] };

  constructor(panel) {
    const ranges = element("div", { class: "ranges", role: "group", "aria-label": "Time range" }, ...this.#buttons);
    const hint = element("p", { class: "faint" }, "Drag to zoom, double-click for all. Times are UTC.");
    panel.append(
      element("header", {}, this.#title, ranges),
      this.#remark,
      this.#plots,
      this.#timeline.element,
      element("footer", {}, this.#legend, hint),
    );
    this.#plots.addEventListener("keydown", (event) => this.#onKey(event));
    redrawOnChange(panel, () => this.#draw());
  }

  /**
   * `shown` has the elements of a `title`, `subplots` of points in order of time, and maybe a `remark`.
   * A series has `incidents`, and maybe `labels`. A problem has a `timeline`, and each of its subplots has a `heading`,
   * a `link` and `incidents`.
   */
  show(shown, view = this.#view) {
    const outline = ({ title, subplots }) =>
      JSON.stringify([title.map((each) => each.outerHTML), subplots], ["name", "heading", "link"]);
    const other = outline(shown) !== outline(this.#shown);
    [this.#shown, this.#view] = [shown, view];
    if (other) this.#build();
    this.#timeline.show(shown.timeline);
    setText(this.#remark, shown.remark ?? "");
    this.#draw();
  }

  static titleOf({ series, detector }) {
    const { name, labels } = readKey(series);
    return [
      element("h2", {}, name),
      ...labels.map((pair) => element("span", { class: "chip" }, pair)),
      element("span", { class: "faint" }, detector && `detector ${detector}`),
    ];
  }

  /** A range around an incident or a problem; for an open one, a span that follows the latest sample. */
  static around({ start, end }, subplots, samplesBefore = 150) {
    const times = subplots[0]?.points.time;
    if (!times?.length) return Infinity;
    const margin = Math.max(
      2 * ((end ?? times.at(-1)) - start),
      start - times[Math.max(firstFrom(times, start) - samplesBefore, 0)],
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
    const { title, subplots, labels, timeline } = this.#shown;
    this.#title.replaceChildren(...title);
    this.#plots.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
    const headings = subplots.map(({ name, heading, link }) => (link ? element("a", { href: link }, heading) : name));
    if (subplots.length && !timeline) headings.push("score");
    this.#plots.replaceChildren(
      ...headings.map((heading) =>
        element("div", {}, heading && element("h3", {}, heading), element("div", { class: "plot" })),
      ),
    );
    const alone = subplots.some((subplot) => !subplot.name),
      used = { band: alone, anomalous: alone, labelled: labels?.length > 0 };
    const explained = Object.entries(LEGEND).filter(([kind]) => subplots.length && (used[kind] ?? true));
    this.#legend.replaceChildren(...explained.map(([kind, text]) => element("li", { class: kind }, text)));
  }

  get #extent() {
    const { subplots, timeline } = this.#shown;
    const times = [
      ...subplots.flatMap(({ points }) => [points.time[0], points.time.at(-1)]),
      ...(timeline?.incidents ?? []).flatMap(({ start, end }) => [start, end ?? start]),
    ];
    const [first, last] = [Math.min(...times), Math.max(...times)];
    return first < last ? [first, last] : [first - 1, first + 1];
  }

  get #range() {
    const [first, last] = this.#extent;
    if (Array.isArray(this.#view) && this.#view[0] < this.#view[1]) return this.#view;
    return this.#view > 0 ? [Math.max(first, last - this.#view), last] : [first, last];
  }

  #draw() {
    const { subplots, incidents, timeline, labels = [] } = this.#shown;
    this.#buttons.forEach((button, i) => {
      button.setAttribute("aria-pressed", SPANS[i][1] === this.#view);
      button.hidden = !subplots.length || (SPANS[i][1] < Infinity && SPANS[i][1] >= this.#extent[1] - this.#extent[0]);
    });
    const range = this.#range,
      plots = this.#plots.querySelectorAll(".plot");
    const marks = spanShapes(labels, range, {
      name: "labelled",
      fillcolor: colour("labelled"),
      y0: 0.97,
      line: { color: colour("labelled"), width: 3 },
    });
    const points = subplots.map((subplot) =>
      visiblePoints(subplot.points, range, Math.max(plots[0].clientWidth - 68, 100) / 1.5),
    );
    const room = Math.max(10, ...points.map((each) => valueAxis(each).room)); // the same for all, to keep them aligned
    points.forEach((each, i) =>
      this.#plot(
        plots[i],
        valueTraces(each, !subplots[i].name),
        Math.max(266 / subplots.length - 14, 76),
        range,
        { ...valueAxis(each), room },
        [...incidentShapes(subplots[i].incidents ?? incidents, range), ...(i ? [] : marks)],
      ),
    );
    if (timeline) this.#timeline.place(withMargin(range), range[1], room);
    else if (subplots.length) this.#drawScore(plots[subplots.length], points[0], range, room);
  }

  #drawScore(target, points, range, room) {
    const top = Math.max(1.3, ...points.map((each) => scoreHeight(each.score) || 0)) * 1.08;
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
    const shapes = [...incidentShapes(this.#shown.incidents, range), threshold];
    this.#plot(target, scoreTraces(points), 72, range, axis, shapes);
  }

  /** The last plot carries the time axis. */
  #plot(target, traces, height, range, yaxis, shapes) {
    const showticklabels = !target.parentNode.nextSibling;
    const xaxis = {
      type: "date",
      range: withMargin(range).map(isoTime),
      showticklabels,
      hoverformat: "%Y-%m-%d %H:%M:%S",
      spikecolor: colour("faint"),
      spikethickness: -2,
    };
    const isNew = !target.data,
      more = { shapes, hovermode: "x unified", width: target.clientWidth };
    Plotly.react(target, traces, plotLayout(height + (showticklabels ? 32 : 0), xaxis, yaxis, more), PLOT_CONFIG);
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
