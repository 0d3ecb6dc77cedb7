// A problem's incidents as bars, on the time axis of the plots above them.
"use strict";

class Timeline {
  #heading = element("h3");
  #rows = element("ul");
  #incidents = [];
  element = element("div", { class: "timeline", hidden: "" }, this.#heading, this.#rows);

  /** Takes the `incidents` that are known, in order of time, and the `count` of all. Without them, it is hidden. */
  show({ incidents, count } = { incidents: [], count: 0 }) {
    this.#incidents = incidents;
    this.element.hidden = !count;
    setText(this.#heading, `Timeline: ${partOf(incidents.length, count)} ${count === 1 ? "incident" : "incidents"}`);
    const rows = incidents.map((each) => ({ ...each, delay: each.start - incidents[0].start }));
    showRows(this.#rows, rows, (each) => each.id, timelineRow);
  }

  /** The axis begins `room` pixels from the left. Open incidents reach to `latest`. */
  place([from, to], latest, room) {
    const share = (time) => `${(100 * (time - from)) / (to - from)}%`;
    const width = this.#heading.clientWidth - room - RIGHT_MARGIN; // as the plots', even beside a scroll bar
    this.#rows.querySelectorAll(".bar").forEach((bar, i) => {
      const { start, end } = this.#incidents[i];
      bar.hidden = start > to || (end ?? to) < from;
      bar.style.left = share(Math.max(start, from));
      bar.style.right = `calc(100% - ${share(Math.min(end ?? latest, to))})`;
      bar.parentNode.style.marginLeft = `${room}px`;
      bar.parentNode.style.width = `${width}px`;
    });
  }
}

function timelineRow({ id, series, detector, severity, start, end, resolution, summary, rank, delay }) {
  const began = delay ? `+${formatDuration(delay)}` : formatTime(start).slice(-8);
  const lasted = end === null ? "open" : `${resolution ?? "ended"} after ${formatDuration(end - start)}`;
  return element(
    "li",
    {},
    element(
      "a",
      { href: chartLink(series, detector, id), title: summary, class: severity },
      element(
        "p",
        {},
        element("span", {}, seriesInWords(series), rank === 1 && element("b", {}, " · first suspect")),
        element("span", { class: "faint" }, `${began} · ${lasted}`),
      ),
      element("div", { class: "track" }, element("div", { class: "bar" })),
    ),
  );
}
