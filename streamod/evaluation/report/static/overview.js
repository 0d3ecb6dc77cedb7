// The report's totals, its comparison of detectors, and their score distributions.
"use strict";

const formatShare = (share) => (Number.isFinite(share) ? share.toFixed(2) : "–");
const TOTALS = [
  ["Series", (each) => formatCount(each.series)],
  ["Scored", (each) => formatCount(each.scored)],
  ["Incidents", (each) => formatCount(each.incidents)],
  ["Critical", (each) => formatCount(each.critical_incidents)],
  ["Alerts a day", (each) => formatNumber(each.alerts_per_day, 3)],
];
const MEASURES = [
  ["Events found", (each) => `${each.found} of ${each.found + each.missed}`],
  ["Precision", (each) => formatShare(each.precision)],
  ["Recall", (each) => formatShare(each.recall)],
  ["F1", (each) => formatShare(each.f1)],
  ["Time to detect", (each) => (each.time_to_detect === null ? "–" : formatDuration(each.time_to_detect))],
  ["ROC AUC", (each) => formatShare(each.roc_auc)],
  ["NAB score", (each) => formatNumber(each.nab_score, 3)],
];

function showOverview(report) {
  const { inputs, start, end, complete, samples, series, rejected, detectors } = report;
  const total = (numbers) => numbers.reduce((sum, each) => sum + each, 0);
  const incidents = total(detectors.map((each) => each.incidents)),
    refused = total(Object.values(rejected));
  setText(byId("inputs"), `${inputs.join(", ")} · ${start} to ${end}`);
  setText(byId("notice"), "An input could not be read to its end");
  byId("notice").hidden = complete;
  showFigures([
    ["Problems a day", formatNumber(report.problems_per_day, 3)],
    ["Problems", formatCount(report.problem_count)],
    ["Incidents", formatCount(incidents)],
    ["Held back", formatCount(report.incidents_held_back)],
    ["Series", formatCount(series)],
    ["Samples", formatCount(samples)],
    ["Rejected", formatCount(refused), refused ? "warning" : ""],
  ]);
  const measured = (detector) => "f1" in detector,
    columns = [...TOTALS, ...(detectors.some(measured) ? MEASURES : [])];
  const row = (tag, texts) => element("tr", {}, ...texts.map((text) => element(tag, {}, text)));
  const figures = (detector) =>
    columns.map(([, format], i) => (i < TOTALS.length || measured(detector) ? format(detector) : "–"));
  byId("detectors").append(
    element("thead", {}, row("th", ["Detector", "Type", ...columns.map(([title]) => title)])),
    element("tbody", {}, ...detectors.map((each) => row("td", [each.name, each.type, ...figures(each)]))),
  );
}

function showDistributions({ distributions, edges }) {
  const tiles = Object.entries(distributions).map(([name, counts]) => {
    const plot = element("div", { role: "img", "aria-label": `How the scores of ${name} are distributed` });
    byId("distributions").append(element("div", {}, element("h3", {}, name), plot));
    return [plot, counts];
  });
  const bins = edges
    .slice(1)
    .map((edge, i) =>
      i < edges.length - 2 ? `${formatScore(edges[i])} to ${formatScore(edge)}` : `above ${formatScore(edges[i])}`,
    );
  const ticks = [0, 0.5, 1, 10, 100].map((score) => edges.findIndex((edge) => edge >= score * 0.999));
  const draw = () => {
    for (const [plot, counts] of tiles) {
      const bars = {
        type: "bar",
        x: counts.map((_, i) => i + 0.5),
        y: counts,
        hovertext: counts.map((count, i) => `${formatCount(count)} scored ${bins[i]}`),
        hoverinfo: "text",
        marker: { color: counts.map((_, i) => colour(edges[i] < 1 ? "accent" : "critical")) },
      };
      const xaxis = {
        fixedrange: true,
        range: [0, counts.length],
        tickvals: ticks,
        ticktext: ticks.map((i) => formatNumber(edges[i])),
      };
      const yaxis = { type: "log", dtick: 1, range: [-0.3, Math.log10(Math.max(10, ...counts)) + 0.2] };
      Plotly.react(plot, [bars], plotLayout(190, xaxis, yaxis, { width: plot.clientWidth, bargap: 0.12 }), PLOT_CONFIG);
    }
  };
  redrawOnChange(byId("distributions"), draw);
}
