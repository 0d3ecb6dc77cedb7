// The report's lists of problems, series and incidents, and the chart that they open.
"use strict";

const PAGE = 200; // rows listed at a time
const SORT_KEYS = {
  severity: (each) => each.severity === "critical",
  summary: (each) => each.summary,
  start: (each) => each.start,
  length: (each) => (each.end ?? Infinity) - each.start,
  score: (each) => each.score ?? -1,
};
const report = JSON.parse(byId("data").textContent);
const chart = new Chart(byId("chart"));
const headings = [...document.querySelectorAll("th[data-by]")];
let chosen = null;
let order = { by: "start", rising: true };
let listed = PAGE;

function matchingSearch(items) {
  const words = byId("search")
    .value.toLowerCase()
    .replaceAll('"', "")
    .split(/[\s,{}]+/)
    .filter(Boolean);
  const textOf = ({ series, detector }) =>
    [series, ...readKey(series).labels, detector].join("\n").toLowerCase().replaceAll('"', "");
  return items.filter((item) => words.every((word) => (item.text ??= textOf(item)).includes(word)));
}

function listSeries() {
  const found = matchingSearch(report.charts),
    uncharted = report.chartable - report.charts.length;
  const remark = (count) => (count ? plural(count, "incident") : "");
  showSeries(
    found.slice(0, PAGE).map(({ subplots, labels, text, ...each }) => ({ ...each, remark: remark(each.incidents) })),
    chosen,
  );
  const more = uncharted ? `; ${formatCount(uncharted)} more have no chart` : "";
  setText(
    byId("series-count"),
    (found.length ? partOf(Math.min(found.length, PAGE), found.length) : "no match") + more,
  );
}

function listIncidents() {
  const key = SORT_KEYS[order.by],
    sign = order.rising ? 1 : -1;
  const found = matchingSearch(report.listed).sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
  showIncidents(found.slice(0, listed));
  byId("more").hidden = found.length <= listed;
  const unlisted = report.detectors.reduce((sum, each) => sum + each.incidents, 0) - report.listed.length;
  const more = unlisted ? `; ${formatCount(unlisted)} with lower scores are left out` : "";
  setText(byId("incidents-count"), partOf(Math.min(found.length, listed), found.length) + more);
  for (const heading of headings) {
    heading.setAttribute(
      "aria-sort",
      heading.dataset.by !== order.by ? "none" : order.rising ? "ascending" : "descending",
    );
  }
}

function listProblems() {
  showProblems(report.problems.map(({ timeline, charted, ...each }) => each), chosen);
  const unlisted = report.problem_count - report.problems.length;
  const more = unlisted ? `; ${formatCount(unlisted)} with lower scores are left out` : "";
  setText(byId("problems-count"), formatCount(report.problems.length) + more);
}

/** For a detector that scores nothing, such as `silence`, it gives another detector's chart. */
function findChart({ series, detector }) {
  const same = report.charts.filter((each) => each.series === series);
  return same.find((each) => each.detector === detector) ?? same[0];
}

async function openChart() {
  const worst = report.problems.length ? { problem: report.problems[0].id } : report.charts[0];
  const link = linkedChart() ?? worst ?? { series: "No series was scored", detector: "" };
  const wanted = (chosen = { ...link, detector: findChart(link)?.detector ?? link.detector });
  listProblems();
  listSeries();
  const view = await (link.series === undefined ? viewOfProblem(link) : viewOfSeries(link));
  if (wanted === chosen) chart.show(...view);
}

async function viewOfProblem(link) {
  const problem = report.problems.find((each) => each.id === link.problem);
  if (!problem) return messageChart("This report does not list that problem");
  const unpacking = problem.charted.filter(findChart).map(async (incident) => {
    const { subplots, labels } = findChart(incident);
    const packed = subplots.find((each) => each.name === incident.causes[0]?.name) ?? subplots[0];
    return { ...(await unpackSubplot(packed)), incident, labels };
  });
  return problemChart(problem, await Promise.all(unpacking), "This report holds no chart for its series.");
}

async function viewOfSeries({ series, detector, at }) {
  const found = findChart({ series, detector });
  const subplots = await Promise.all((found?.subplots ?? []).map(unpackSubplot));
  const incidents = report.listed.filter(
    (each) => each.series === series && [detector, found?.detector].includes(each.detector),
  );
  const incident = incidents.find((each) => each.id === at);
  const remark = [incident && `${incident.summary}.`, ...remarksOn(found)].filter(Boolean).join(" ");
  return [
    { title: Chart.titleOf(found ?? { series, detector }), subplots, incidents, labels: found?.labels, remark },
    incident ? Chart.around(incident, subplots) : Infinity,
  ];
}

function remarksOn(found) {
  if (!found) return ["This report holds no chart for it."];
  const { score, samples, features, subplots } = found;
  return [
    score === null && `It never left warm-up, with ${plural(samples, "sample")}.`,
    subplots[0].size < samples &&
      `${formatCount(samples)} samples are thinned to ${formatCount(subplots[0].size)} points, which keep every extreme.`,
    features > subplots.length && `${subplots.length} of ${features} metrics are shown, causes first.`,
  ];
}

for (const heading of headings) {
  heading.addEventListener("click", () => {
    const { by } = heading.dataset;
    order = { by, rising: by === order.by ? !order.rising : by === "start" || by === "summary" };
    listIncidents();
  });
}
byId("more").firstChild.addEventListener("click", () => {
  listed += PAGE;
  listIncidents();
});
byId("search").addEventListener("input", () => {
  listSeries();
  listIncidents();
});
addEventListener("hashchange", () => {
  byId("chart").scrollIntoView({ block: "nearest" });
  openChart();
});
listenToKeys();
showOverview(report);
listIncidents();
openChart();
showDistributions(report);
