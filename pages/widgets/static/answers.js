// The answer keys. Where confidence is asked, the number row is high and the row under it is low.
import { button, el, press } from "./dom.js";
import { cap } from "./keys.js";

const LOW_ROW = "QWERTY";
// No frame is judged this fast: such a press is a bounce, or a finger on two keys.
const SHORTEST_LOOK_MS = 100;
const DOUBLE_PRESS_MS = 250;

export class Answers {
  root = el(".answers", { role: "group", "aria-label": "Answer" });
  keys = {};
  #buttons = [];
  #last = { what: null, at: 0 };

  // `paintedAt` tells when the case on screen was painted; `onAnswer` gets the answer and confidence.
  constructor(answers, paintedAt, onAnswer) {
    Object.assign(this, { answers, paintedAt, onAnswer });
  }

  // Whether this input can be meant for the case on screen.
  meant(what, event) {
    const painted = this.paintedAt();
    const double = what === this.#last.what && event.timeStamp - this.#last.at < DOUBLE_PRESS_MS;
    this.#last = { what, at: event.timeStamp };
    return painted !== null && event.timeStamp - painted >= SHORTEST_LOOK_MS && !double;
  }

  build({ confidence, suspected = true }) {
    this.keys = {};
    this.#buttons = [];
    const key = (code, { value, colour }, sure) => {
      const act = (event) => this.meant(code, event) && this.onAnswer(value, sure);
      const name = value === "cancer" && suspected ? "suspected cancer" : value;
      const node = button(
        `.answer${sure === "low" ? ".low" : ""}`,
        { onclick: act, style: `--class:${colour}` },
        cap(code), el("span", {}, name), sure && el("span.unseen", {}, `with ${sure} confidence`),
      );
      this.keys[code] = act;
      this.#buttons.push({ node, value, sure });
      return node;
    };
    const rated = this.answers.slice(0, LOW_ROW.length);
    const row = (label, keys) => [confidence && el("span.quiet", {}, label), ...keys];
    const high = row("High confidence", rated.map((answer, n) => key(`Digit${n + 1}`, answer, confidence ? "high" : null)));
    const unrated = key(`Digit${this.answers.length}`, this.answers.at(-1), null);
    const low = confidence ? row("Low confidence", rated.map((answer, n) => key(`Key${LOW_ROW[n]}`, answer, "low"))) : [];
    this.root.classList.toggle("two-rows", confidence);
    unrated.classList.add("tall");
    this.root.replaceChildren(...[...high, unrated, ...low].filter(Boolean));
  }

  mark(answer, confidence) {
    for (const { node, value, sure } of this.#buttons) press(node, value === answer && (!sure || sure === confidence));
  }
}
