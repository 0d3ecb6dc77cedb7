// The live page: polls the server while the tab is visible, and shows what it says.
"use strict";

const POLL_MS = 2000;
const TIMEOUT_MS = 15000;
const chart = new Chart(byId("chart"));
let chosen = linkedChart(); // the problem or series to show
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
const fetchProblem = latestOnly("api/problem");

async function refreshOverview() {
  const answer = await fetchOverview({ search: byId("search").value });
  if (!answer) return;
  const { notice, open, series, samples, warmingUp, matching, ranked, incidents, health, now } = (overview = answer);
  const { problems, openProblems } = answer;
  const failing = health.filter((part) => part.state === "failed" || part.state === "failing").length;
  showCondition(
    ...(failing ? [`${failing} failing`, "failing"] : answer.ready ? ["live", "ok"] : ["not ready", "waiting"]),
  );
  document.title = openProblems ? `(${formatCount(openProblems)}) streamod` : "streamod";
  byId("notice").hidden = !notice;
  setText(byId("notice"), notice);
  showFigures([
    ["Open problems", formatCount(openProblems), openProblems ? problems[0].severity : "ok"],
    ["Open incidents", formatCount(open)],
    ["Series", formatCount(series)],
    ["Warming up", formatCount(warmingUp)],
    ["Samples read", formatCount(samples)],
  ]);
  setText(byId("problems-count"), openAndEnded(problems, openProblems));
  setText(byId("incidents-count"), openAndEnded(incidents, open));
  showIncidents(incidents);
  setText(
    byId("series-count"),
    matching ? partOf(ranked.length, matching) : byId("search").value ? "no match" : "none yet",
  );
  chooseByDefault(answer);
  listChoices();
  const parts = health.map(({ workedAt, ...part }) => ({ ...part, ago: workedAt && formatDuration(now - workedAt) }));
  showRows(byId("health"), parts, (part) => `${part.kind} ${part.name}`, healthRow);
}

const isOpen = (each) => each.end === null;

function openAndEnded(listed, open) {
  const count = listed.filter(isOpen).length;
  return `${partOf(count, open)} open, and the last ${listed.length - count} that ended`;
}

/** Until someone chooses or touches a chart, it shows an open problem, or else a series that is firing, if any is. */
function chooseByDefault({ problems, incidents, ranked }) {
  const ofSeries = ({ series, detector }) => ({ series, detector });
  const ofProblems = problems.filter(isOpen).map(({ id }) => ({ problem: id }));
  const urgent = ofProblems.length ? ofProblems : incidents.filter(isOpen).map(ofSeries);
  const isChosen = (each) => each.problem === chosen.problem && each.series === chosen.series;
  const outdated = chosen?.byDefault && urgent.length > 0 && !urgent.some(isChosen);
  const first = urgent[0] ?? ranked.map(ofSeries)[0];
  if (first && (!chosen || outdated)) chosen = { ...first, byDefault: true };
}

function listChoices() {
  showProblems(overview.problems, chosen);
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
  if (!wanted) return chart.show(...messageChart("Waiting for samples"));
  const { problem, series, detector } = wanted;
  const answer = await (series === undefined ? fetchProblem({ problem }) : fetchChart({ series, detector }));
  if (!answer || wanted !== chosen) return;
  const content = JSON.stringify({ ...answer, subplots: answer.subplots.length });
  if (opened === wanted && (content === drawn || chart.dragging)) return;
  for (const { points } of answer.subplots)
    for (const field of FIELDS) points[field] = points[field].map((each) => each ?? NaN);
  const [shown, firstView] = series === undefined ? viewOfProblem(answer) : viewOfSeries(wanted, answer);
  chart.show(shown, opened === wanted && !wanted.byDefault ? undefined : firstView);
  [opened, drawn] = [wanted, content];
}

function viewOfProblem({ problem, subplots }) {
  const unknown = "It ended too long ago, or before a restart without state.";
  if (!problem) return messageChart("This problem is not known here", unknown);
  const uncharted =
    "No charts: none of its series has been scored since streamod started, or chart_memory is used up.";
  return problemChart(problem, subplots, uncharted);
}

function viewOfSeries(wanted, answer) {
  const { subplots } = answer;
  const incidents = answer.incidents.filter((each) => [wanted.detector, answer.detector].includes(each.detector));
  const incident = incidents.find((each) => each.id === wanted.at) ?? incidents.find(isOpen);
  return [
    { title: Chart.titleOf({ ...wanted, ...answer }), subplots, incidents, remark: remarkOn(answer, incident) },
    incident && !wanted.byDefault ? Chart.around(incident, subplots) : Infinity,
  ];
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
  if (overview) listChoices();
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
