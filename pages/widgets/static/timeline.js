// A video's probabilities over time. Pointing at a moment shows it.
import { clock, el } from "./dom.js";

const FEWEST_OF_A_LONG_VIDEO = 110;

export class Timeline {
  root = el(".timeline", { hidden: true });
  #columns = [];

  constructor(classes, onPoint) {
    Object.assign(this, { classes, onPoint });
  }

  // A column for each moment, in which each class has the height of its probability.
  show(points) {
    this.root.hidden = points.length < 2;
    const timed = points[0]?.time !== null;
    // A moment stands for its second. A long video has fewer moments, each for a longer time.
    const starts = points.map(({ time }, place) => (timed ? Math.floor(time) : place));
    const end = starts.at(-1) + 1;
    const widest = Math.ceil(end / FEWEST_OF_A_LONG_VIDEO);
    this.#columns = points.map(({ probabilities, unsure, key }, place) => {
      const width = Math.min(widest, (starts[place + 1] ?? end) - starts[place]);
      const [style, point] = [`left:${(100 * starts[place]) / end}%;width:${(100 * width) / end}%`, () => this.onPoint(place)];
      return el(`.column${unsure ? ".unsure" : ""}${key ? ".key" : ""}`, { style, onpointerenter: point, onclick: point },
        this.classes.map(({ value, colour }) => el("div", { style: `height:${100 * (probabilities[value] ?? 0)}%;background:${colour}` })));
    });
    this.root.replaceChildren(
      el(".columns", { role: "img", "aria-label": "Probabilities over time" }, this.#columns),
      el(".axis.quiet", {}, el("span", {}, timed ? "0:00" : ""),
        el("span", {}, "Point at a moment, or use ← →. Dim: unsure. Gap: blurred or dark. ▾ counts towards the verdict."),
        el("span", {}, timed ? clock(end) : "")));
  }

  mark(place) {
    this.#columns.forEach((column, n) => column.classList.toggle("marked", n === place));
  }
}
