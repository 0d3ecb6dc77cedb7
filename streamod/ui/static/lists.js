// The figures, series and incidents that both the live page and the report list.
"use strict";

/** Makes `list` show `items`. Rows that stay are reused, so that focus and the scroll position survive a refresh. */
function showRows(list, items, identify, make) {
  const old = new Map([...list.children].map((row) => [row.identity, row]));
  const focused = list.contains(document.activeElement) && document.activeElement.closest("li, tr").identity;
  const rows = items.map((item) => {
    const identity = identify(item),
      content = JSON.stringify(item),
      kept = old.get(identity);
    old.delete(identity);
    const row = kept?.content === content ? kept : make(item, kept);
    return Object.assign(row, { identity, content });
  });
  const wanted = new Set(rows);
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  rows.forEach((row, index) => list.children[index] === row || list.insertBefore(row, list.children[index] ?? null));
  rows
    .find((row) => row.identity === focused)
    ?.querySelector("a")
    ?.focus({ preventScroll: true });
}

function showFigures(figures) {
  const make = ([name, text, tone]) =>
    element("div", { class: tone ?? "" }, element("dt", {}, name), element("dd", {}, text));
  showRows(byId("figures"), figures, ([name]) => name, make);
}

function showSeries(entries, chosen) {
  const marked = entries.map((each) => ({
    ...each,
    current: each.series === chosen?.series && each.detector === chosen.detector,
  }));
  showRows(byId("series"), marked, (each) => `${each.detector}\n${each.series}`, seriesRow);
}

function seriesRow({ series, detector, score, severity, spark, current, remark }, kept) {
  const row = kept ?? element("li", {}, element("a", { href: chartLink(series, detector) }));
  const { name, labels } = readKey(series),
    link = row.firstChild;
  const details = [labels.join(" "), remark].filter(Boolean).join(" · ") || detector;
  const unscored = score === null ? "warming up" : score < 0 && "stopped";
  link.className = severity ?? (score > 1 ? "warning" : "");
  link.title = `${seriesInWords(series)}\ndetector ${detector}`;
  link.setAttribute("aria-current", current);
  link.replaceChildren(
    element("div", {}, element("p", {}, name), element("p", { class: "faint" }, details)),
    sparkline(spark),
    element("span", { class: unscored ? "score faint" : "score" }, unscored || formatScore(score)),
  );
  return row;
}

function sparkline(values) {
  const known = values.filter(Number.isFinite),
    low = Math.min(...known),
    span = Math.max(...known) - low;
  const points = known.map(
    (value, i) => `${(76 * i) / Math.max(known.length - 1, 1)},${(25 - 24 * ((value - low) / span || 0)).toFixed(1)}`,
  );
  return element(
    "svg",
    { viewBox: "0 0 76 26", "aria-hidden": true },
    element("polyline", { points: points.join(" ") }),
  );
}

const RESOLUTIONS = {
  recovered: "The value is back to normal",
  accepted: "The value did not come back, and is judged from its new level",
  superseded: "A different anomaly of this series opened an incident of its own",
  stale: "The series is no longer reported",
  expected: "A person marked it as expected",
  config: "Its detector was changed or removed",
};

const HELD_BACK = "It is in no problem, so only sinks that send incidents are told of it";

function showIncidents(incidents) {
  showRows(byId("incidents"), incidents, (each) => `${each.id} ${each.end}`, incidentRow);
  byId("no-incidents").hidden = incidents.length > 0;
}

const severityBadge = ({ severity, end }) =>
  element("span", { class: `badge ${end === null ? `open ${severity}` : "resolved"}` }, severity);

function incidentRow(incident) {
  const { id, series, detector, start, end, resolution, score, summary, causes, labelled, problem } = incident;
  const cells = [
    [severityBadge(incident)],
    [
      element("a", { href: chartLink(series, detector, id) }, summary),
      element("span", { class: "faint" }, `\u00a0·\u00a0${detector}`),
      " ",
      problem && element("a", { class: "chip", href: problemLink(problem) }, "in a problem"),
      problem === "" && element("span", { class: "chip faint", title: HELD_BACK }, "held back"),
      " ",
      typeof labelled === "boolean" &&
        element("span", { class: `badge ${labelled ? "ok" : "warning"}` }, labelled ? "labelled" : "not labelled"),
      causes.length > 0 &&
        element("ul", { class: "causes", "aria-label": "Causes, most to blame first" }, ...causes.map(causeChip)),
    ],
    [formatTime(start)],
    [
      end === null ? "open" : formatDuration(end - start),
      Boolean(resolution) && element("div", { class: "faint", title: RESOLUTIONS[resolution] }, resolution),
    ],
    [formatScore(score)],
  ];
  return element("tr", {}, ...cells.map((children) => element("td", {}, ...children)));
}

function causeChip({ name, value, expected }) {
  const arrow = expected === null || value === expected ? "" : value > expected ? " ↑" : " ↓";
  return element(
    "li",
    { class: "chip", title: `expected ${formatNumber(expected)}` },
    `${name} ${formatNumber(value)}${arrow}`,
  );
}

/** `/` goes to the search box, the arrows walk from there through the list, and Enter in it opens the first. */
function listenToKeys() {
  const search = byId("search");
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const stops = [search, ...byId("series").querySelectorAll("a")],
      here = stops.indexOf(event.target);
    if (event.key === "/" && here !== 0) (search.select(), search.focus());
    else if (event.key === "Enter" && here === 0) stops[1]?.click();
    else if (event.key === "ArrowDown" && here >= 0) stops[here + 1]?.focus();
    else if (event.key === "ArrowUp" && here > 0) stops[here - 1].focus();
    else return;
    event.preventDefault();
  });
}
