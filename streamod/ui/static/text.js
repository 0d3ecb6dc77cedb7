// Builds elements, and formats numbers, times and series. Input only ever becomes text nodes, never markup.
"use strict";

const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  const drawn = tag === "svg" || tag === "polyline";
  const made = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

/** Leaves equal text alone, so that a selection in it lasts and a screen reader does not repeat it. */
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const formatCount = (count) => count.toLocaleString("en-US");
const plural = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatNumber(number, digits = 4) {
  if (!Number.isFinite(number)) return "–";
  const size = Math.abs(number);
  if (size >= 1e15 || (size < 1e-4 && size > 0)) return number.toExponential(digits - 1);
  return number.toLocaleString(
    "en-US",
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits },
  );
}

function formatScore(score) {
  if (!Number.isFinite(score)) return "–";
  return score >= 1000 ? "999+" : score.toFixed(score < 10 ? 2 : score < 100 ? 1 : 0);
}

/** In UTC, as alert lines are. */
const isoTime = (seconds) => new Date(seconds * 1000).toISOString().slice(0, -1).replace("T", " ");
const formatTime = (seconds) => isoTime(seconds).slice(0, -4);

function formatDuration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(Math.max(seconds, 0) / size)} ${unit}`;
}

/** A series' key is the JSON of its name and labels. */
function readKey(key) {
  try {
    const [name, labels] = JSON.parse(key);
    return { name: String(name).replaceAll("+", " + "), labels: Object.entries(labels).map((pair) => pair.join("=")) };
  } catch {
    return { name: key, labels: [] };
  }
}

function seriesInWords(key) {
  const { name, labels } = readKey(key);
  return [name, ...labels].join(" ");
}

/** The address of a chart, as alerts link to it. With `at`, it opens on the incident of that id. */
function chartLink(series, detector, at) {
  return `#series=${encodeURIComponent(series)}&detector=${encodeURIComponent(detector)}${at ? `&at=${at}` : ""}`;
}

const problemLink = (id) => `#problem=${encodeURIComponent(id)}`;

/** The problem or the series that the address names. */
function linkedChart() {
  const link = new URLSearchParams(location.hash.slice(1));
  if (link.has("problem")) return { problem: link.get("problem") };
  return link.has("series")
    ? { series: link.get("series"), detector: link.get("detector") ?? "", at: link.get("at") }
    : null;
}

const partOf = (shown, all) => (shown < all ? `${formatCount(shown)} of ${formatCount(all)}` : formatCount(all));
