// The live page: polls the server while the tab is visible, and shows what it says.
"use strict";

const POLL_MS = 2000;
const TIMEOUT_MS = 15000;
const chart = new Chart(byId("chart"));
let chosen = linkedChart(); // the chart to show
let opened = null; // the choice for which the view was last set
let drawn = ""; // what that chart held
let overview = null;

/** Gives a function that fetches `path`. Its answer is null if a later call has overtaken it. */
function latestOnly(path) {
  let latest = 0;
  return async (query) => {
    const turn = ++latest;
    // The page's own address may hold credentials, which `fetch` refuses.
    const url = new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
    const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const answer = await response.json();
    return turn === latest ? answer : null;
  };
}
const fetchOverview = latestOnly("api/overview");
const fetchChart = latestOnly("api/chart");

async function refreshOverview() {
  const answer = await fetchOverview({ search: byId("search").value });
  if (!answer) return;
  const { notice, open, series, samples, warmingUp, matching, ranked, incidents, health, now } = (overview = answer);
  const failing = health.filter((part) => part.state === "failed" || part.state === "failing").length;
  showCondition(
    ...(failing ? [`${failing} failing`, "failing"] : answer.ready ? ["live", "ok"] : ["not ready", "waiting"]),
  );
  document.title = open ? `(${formatCount(open)}) streamod` : "streamod";
  byId("notice").hidden = !notice;
  setText(byId("notice"), notice);
  showFigures([
    ["Open incidents", formatCount(open), open ? incidents[0].severity : "ok"],
    ["Series", formatCount(series)],
    ["Warming up", formatCount(warmingUp)],
    ["Samples read", formatCount(samples)],
  ]);
  const listed = incidents.filter((each) => each.end === null).length;
  setText(
    byId("incidents-count"),
    `${partOf(listed, open)} open, and the last ${incidents.length - listed} that ended`,
  );
  showIncidents(incidents);
  setText(
    byId("series-count"),
    matching ? partOf(ranked.length, matching) : byId("search").value ? "no match" : "none yet",
  );
  chooseByDefault(incidents.slice(0, listed), ranked);
  listSeries();
  const parts = health.map(({ workedAt, ...part }) => ({ ...part, ago: workedAt && formatDuration(now - workedAt) }));
  showRows(byId("health"), parts, (part) => `${part.kind} ${part.name}`, healthRow);
}

/** Until someone chooses or touches a chart, it shows a series that is firing, if any is. */
function chooseByDefault(open, ranked) {
  const outdated = chosen?.byDefault && open.length > 0 && !open.some((each) => each.series === chosen.series);
  const first = open[0] ?? ranked[0];
  if (first && (!chosen || outdated)) chosen = { series: first.series, detector: first.detector, byDefault: true };
}

function listSeries() {
  const remarked = overview.ranked.map((each) => ({
    ...each,
    remark: each.value === null ? "" : formatNumber(each.value),
  }));
  showSeries(remarked, chosen);
}

function healthRow({ kind, name, state, facts, ago, problem }) {
  const last = ago ? [`${{ source: "last sample", sink: "last delivery" }[kind] ?? "last written"} ${ago} ago`] : [];
  return element(
    "li",
    {},
    element(
      "p",
      {},
      element("span", { class: `badge ${state}` }, state),
      " ",
      element("b", {}, name),
      element("span", { class: "faint" }, ` ${kind}`),
    ),
    element("p", { class: "faint" }, [...facts, ...last].join(" · ")),
    problem &&
      element(
        "p",
        { class: `problem ${state === "ok" ? "" : state}` },
        state === "ok" ? `earlier: ${problem}` : problem,
      ),
  );
}

async function refreshChart() {
  const wanted = chosen;
  if (!wanted) return chart.show({ series: "Waiting for samples", detector: "", subplots: [], incidents: [] });
  const answer = await fetchChart({ series: wanted.series, detector: wanted.detector });
  if (!answer || wanted !== chosen) return;
  const content = JSON.stringify([answer.samples, answer.incidents, answer.subplots.length]);
  if (opened === wanted && (content === drawn || chart.dragging)) return;
  for (const { points } of answer.subplots)
    for (const field of FIELDS) points[field] = points[field].map((each) => each ?? NaN);
  const incidents = answer.incidents.filter((each) => [wanted.detector, answer.detector].includes(each.detector));
  const incident = incidents.find((each) => each.id === wanted.at) ?? incidents.find((each) => each.end === null);
  const firstView = incident && !wanted.byDefault ? Chart.around(incident, answer.subplots) : Infinity;
  chart.show(
    { ...wanted, ...answer, incidents, remark: remarkOn(answer, incident) },
    opened === wanted ? undefined : firstView,
  );
  [opened, drawn] = [wanted, content];
}

function remarkOn({ subplots, samples, features, outOfMemory }, incident) {
  const remarks = incident ? [`${incident.summary}.`] : [];
  if (outOfMemory) remarks.push("The memory for charts is used up; raise chart_memory on the sink.");
  else if (!subplots.length)
    remarks.push("No sample of this series has been scored since streamod started, or it has been forgotten.");
  else if (subplots[0].points.score.every(Number.isNaN))
    remarks.push(`Warming up: no score yet, after ${plural(samples, "sample")}.`);
  if (subplots.length && features > subplots.length)
    remarks.push(`${subplots.length} of ${features} metrics are shown, causes first.`);
  return remarks.join(" ");
}

function showCondition(text, tone) {
  setText(byId("condition"), text);
  byId("condition").className = `badge open ${tone}`;
}

async function attempt(...steps) {
  try {
    for (const step of steps) await step();
  } catch (error) {
    showCondition(overview ? `no answer since ${formatTime(overview.now).slice(-8)} UTC` : "no answer", "failed");
    console.debug(error);
  }
}

async function poll() {
  if (!document.hidden || !overview) await attempt(refreshOverview, refreshChart);
  setTimeout(poll, POLL_MS);
}

addEventListener("hashchange", () => {
  chosen = linkedChart() ?? chosen;
  if (overview) listSeries();
  byId("chart").scrollIntoView({ block: "nearest" });
  attempt(refreshChart);
});
for (const touch of ["pointerdown", "keydown"]) {
  byId("chart").addEventListener(touch, () => chosen && (chosen.byDefault = false));
}
let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => attempt(refreshOverview), 120);
});
listenToKeys();
poll();
