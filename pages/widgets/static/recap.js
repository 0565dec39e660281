// The reads on which the model differs, over the viewer. One key reopens each.
import { percent } from "./advice.js";
import { button, counted, el } from "./dom.js";
import { cap, toolsIn } from "./keys.js";

const A_PAGE = 8;
// A digit that was meant as an answer, or pressed twice, must not reopen a case.
const SHORTEST_LOOK_MS = 250;

export function summary({ compared, unsure, differences }) {
  if (!compared) return "There is no read to compare with the model yet.";
  return `The model differs on ${differences.length || "none"} of ${counted(compared, "recent read")}${unsure ? `, and is unsure of ${unsure}` : ""}.`;
}

export class Recap {
  root = el(".recap", { hidden: true, role: "dialog", "aria-label": "Recap" });
  keys = {};
  cards = [];
  // From when it is first opened until it is closed, which includes the time on a reopened case.
  begun = false;
  #title = "";
  #page = 0;
  #revisited = new Set();

  constructor({ notice }, opinions, onReopen, onClose) {
    Object.assign(this, { notice, opinions, onReopen, onClose });
  }

  get isOpen() {
    return !this.root.hidden;
  }

  take(recap, cards) {
    [this.cards, this.#title, this.#page] = [cards, summary(recap), 0];
    this.#revisited.clear();
  }

  // After an answer: back to the list, while it holds a case that has not been looked at.
  resume() {
    if (!this.begun) return;
    if (this.#revisited.size < this.cards.length) this.open();
    else this.#close();
  }

  open() {
    const [openedAt, pages] = [performance.now(), Math.ceil(this.cards.length / A_PAGE)];
    const turn = (by) => () => {
      this.#page = (this.#page + by + pages) % pages;
      this.open();
    };
    this.keys = { Escape: () => this.#close(), KeyL: () => this.#close(), ArrowLeft: turn(-1), ArrowRight: turn(1) };
    const tiles = this.cards.slice(this.#page * A_PAGE).slice(0, A_PAGE).map((card, place) => {
      const [code, { advice, draft }] = [`Digit${place + 1}`, card];
      this.keys[code] = (event) => event.timeStamp - openedAt >= SHORTEST_LOOK_MS && this.#reopen(card);
      return button(this.#revisited.has(card) ? ".differing.revisited" : ".differing", { onclick: () => this.#reopen(card) },
        el("img", { src: `/api${card.reel.frames[0].path}`, alt: "" }), cap(code),
        el("span.quiet", {}, "You"), this.opinions.chip(draft.answer, draft.answer ?? "taken back"),
        el("span.quiet", {}, "Model"), this.opinions.chip(advice.label, `${advice.label} ${percent(advice.probabilities[advice.label])}`));
    });
    const tool = (code, label, title) => toolsIn(this.keys)(code, label, title, this.keys[code]);
    this.root.replaceChildren(
      el(".tools", {}, el("h2", {}, this.#title),
        pages > 1 && [tool("ArrowLeft", "", "Previous page"), `${this.#page + 1} of ${pages}`, tool("ArrowRight", "", "Next page")], tool("KeyL", "Go on reading", "Close the recap")),
      el(".differences", {}, tiles),
      el("p.quiet", {}, `Press a number to look again. A changed answer is stored as aided, and your first one still counts. ${this.notice}`));
    this.begun = true;
    this.root.hidden = false;
  }

  #reopen(card) {
    this.#revisited.add(card);
    this.root.hidden = true;
    this.onReopen(card);
  }

  #close() {
    [this.cards, this.begun, this.root.hidden] = [[], false, true];
    this.root.replaceChildren();
    this.onClose();
  }
}
