// The list of problems, and what the chart shows of one. Shared by the live page and the report.
"use strict";

const SAMPLES_BEFORE_PROBLEM = 30; // few, so that the timeline shows what began first

function showProblems(problems, chosen) {
  const marked = problems.map((each) => ({ ...each, current: each.id === chosen?.problem }));
  showRows(byId("problems"), marked, (each) => each.id, problemRow);
  byId("no-problems").hidden = problems.length > 0;
}

function problemRow(problem, kept) {
  const { id, start, end, incidents, summary, current } = problem;
  const row = kept ?? element("li", {}, element("a", { href: problemLink(id) }));
  const facts = [formatTime(start), end === null ? "open" : formatDuration(end - start), plural(incidents, "incident")];
  const unbroken = facts.map((each) => each.replaceAll(" ", "\u00a0"));
  row.firstChild.setAttribute("aria-current", current);
  row.firstChild.replaceChildren(
    element("p", {}, severityBadge(problem), " ", element("span", { class: "faint" }, unbroken.join(" · "))),
    element("p", {}, summary),
  );
  return row;
}

/**
 * What the chart is to show, and its first view.
 * Each of the `subplots` names the `incident` that it is for. `uncharted` says why there may be none.
 */
function problemChart(problem, subplots, uncharted) {
  const { start, end, summary, ending, incidents, summarised, timeline } = problem;
  const remarks = [
    `Began ${formatTime(start)}.`,
    end === null ? "Still open." : `Ended ${formatTime(end)}: ${ending}.`,
    incidents > summarised &&
      `${plural(incidents - summarised, "more incident")} joined after the summary was written.`,
    !subplots.length && uncharted,
  ];
  const shown = {
    title: [element("h2", {}, severityBadge(problem), " ", summary)],
    remark: remarks.filter(Boolean).join(" "),
    labels: subplots[0]?.labels,
    timeline: { incidents: timeline, count: incidents },
    subplots: subplots.map(({ name, points, incident: { id, series, detector, rank } }) => ({
      name,
      points,
      heading: `${rank ? `Suspect ${rank}` : "Also affected"}: ${name ? `${name}, of ` : ""}${seriesInWords(series)}`,
      link: chartLink(series, detector, id),
      incidents: timeline.filter((each) => each.series === series),
    })),
  };
  return [shown, Chart.around(problem, subplots, SAMPLES_BEFORE_PROBLEM)];
}

const messageChart = (text, remark) => [{ title: [element("h2", {}, text)], subplots: [], remark }, Infinity];
