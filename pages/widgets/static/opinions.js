// Other people's reads, as a list beside the frame.
import { el } from "./dom.js";

export const fact = (name, ...words) => el(".opinion", {}, el("span.who", { title: name }, name), el("div", {}, ...words));

export class Opinions {
  constructor(answers) {
    this.colours = Object.fromEntries(answers.map(({ value, colour }) => [value, colour]));
  }

  chip(answer, words = answer) {
    return el("b.chip", { style: `--class:${this.colours[answer] ?? "var(--line)"}` }, words);
  }

  list(reads) {
    return el(".opinions", {}, reads.map(({ who, answer, tags, findings, flagged, note }) =>
      fact(who,
        this.chip(answer, answer === "cancer" ? "suspected cancer" : (answer ?? "skipped")),
        flagged && el("span.warning", {}, " ⚑ flagged"),
        tags.length > 0 && el("span.quiet", {}, ` ${tags.join(", ")}`),
        findings && el("p.quiet", {}, findings),
        note && el("p.said", {}, note))));
  }
}
