// A video's probabilities over time. Pointing at a moment shows it.
import { el } from "./dom.js";

export const clock = (time) => `${Math.floor(time / 60)}:${(time % 60).toFixed(1).padStart(4, "0")}`;

export class Timeline {
  root = el(".timeline", { hidden: true });
  #columns = [];

  constructor(classes, onPoint) {
    Object.assign(this, { classes, onPoint });
  }

  // A column for each moment, in which each class has the height of its probability.
  show(points) {
    this.root.hidden = points.length < 2;
    const end = (points.at(-1)?.time ?? 0) + 1;
    this.#columns = points.map(({ time, probabilities, unsure, key }, place) => {
      const [start, stop] = time === null ? [place / points.length, (place + 1) / points.length] : [time / end, Math.min(points[place + 1]?.time ?? end, time + Math.max(2, end / 60)) / end];
      const [style, point] = [`left:${100 * start}%;width:${100 * (stop - start)}%`, () => this.onPoint(place)];
      return el(`.column${unsure ? ".unsure" : ""}${key ? ".key" : ""}`, { style, onpointerenter: point, onclick: point },
        this.classes.map(({ value, colour }) => el("div", { style: `height:${100 * (probabilities[value] ?? 0)}%;background:${colour}` })));
    });
    const timed = points[0]?.time !== null;
    this.root.replaceChildren(
      el(".columns", { role: "img", "aria-label": "Probabilities over time" }, this.#columns),
      el(".axis.quiet", {}, el("span", {}, timed ? "0:00" : ""),
        el("span", {}, "Point at a moment, or use ← →. Dim: unsure. Gap: blurred or dark. ▾ counts towards the verdict."),
        el("span", {}, timed ? clock(end).slice(0, -2) : "")));
  }

  mark(place) {
    this.#columns.forEach((column, n) => column.classList.toggle("marked", n === place));
  }
}
