// The model on the Label page: a line under the frame, and the recap. A suggestion is never fetched
// ahead, because the server counts whatever it sends as seen.
import { inWords } from "./advice.js";
import { describe, post } from "./api.js";
import { button, el } from "./dom.js";
import { cap } from "./keys.js";
import { Opinions } from "./opinions.js";
import { Recap, summary } from "./recap.js";

const SHORTEST_LOOK_MS = 100;

export class Adviser {
  keys = {};
  #card = null;
  #confidence = false;
  // When the suggestion on screen appeared, if it is one that can be accepted.
  #shownAt = null;
  #recapsDue = null;
  #news = "";

  // `onAccept` gets the answer, the confidence and the event; `onReopen` gets a card.
  constructor(data, hand, stage, { onAccept, onReopen, onLeave }) {
    Object.assign(this, { hand, stage, onAccept, terms: data.recap, opinions: new Opinions(data.answers) });
    this.recap = new Recap(data, this.opinions, onReopen, () => {
      this.#news = "";
      onLeave();
    });
    this.words = el(".words", { role: "status" });
    this.accept = button(".tool", { onclick: (event) => this.#accept("high", event) });
    this.acceptLow = button(".tool", { title: "Accept, with low confidence", onclick: (event) => this.#accept("low", event) }, cap("Shift"), "Low");
    this.recapTool = button(".tool", { title: "Compare your last reads with the model", onclick: () => this.#openRecap() }, cap("KeyL"), "Recap");
    this.root = el(".adviser.tools", { hidden: true }, this.words, this.accept, this.acceptLow, stage.heatTool, this.recapTool, el("small.quiet", {}, data.notice));
    this.keys.Enter = (event) => this.#accept(event.shiftKey ? "low" : "high", event);
    this.keys.KeyL = () => !this.root.hidden && !this.recapTool.hidden && this.#openRecap();
  }

  get #first() {
    return this.hand.suggestion === "before the read";
  }

  // Call as a case goes on screen, or none does.
  show(card, fields = []) {
    [this.#card, this.#confidence, this.#shownAt] = [card, fields.includes("confidence"), null];
    this.#draw();
  }

  // Call once the case has been painted. It may be called again, while there is no suggestion yet.
  async ask() {
    const card = this.#card;
    if (!this.#first || !card || card.advice || this.stage.paintedAt === null || document.hidden) return;
    card.advice = await post(`/tickets/${card.ticket}/suggestion`).catch(() => null);
    if (card === this.#card) this.#draw();
  }

  // Call when the hand has changed.
  refresh() {
    const { suggestion, progress } = this.hand;
    if (this.root.dataset.timing !== `${suggestion}`) this.#draw();
    if (!progress) return;
    const due = Math.max(0, Math.floor((progress.answered - this.terms.spared) / this.terms.every));
    if (due > (this.#recapsDue ?? due) && suggestion === "after the read" && !this.recap.begun) this.#fetchRecap(false);
    this.#recapsDue = Math.max(due, this.#recapsDue);
  }

  async #fetchRecap(asked) {
    await this.hand.outbox.flush();
    try {
      const recap = await post(`${this.hand.path}/recap`, { asked });
      this.recap.take(recap, recap.differences.map(({ card, advice }) => Object.assign(this.hand.recall(card), { advice })));
      this.#news = asked || recap.compared ? summary(recap) : "";
    } catch (error) {
      if (asked) this.#news = describe(error);
    }
    this.#draw();
  }

  async #openRecap() {
    if (!this.recap.cards.length) await this.#fetchRecap(true);
    if (this.recap.cards.length) this.recap.open();
  }

  #accept(confidence, event) {
    if (this.#shownAt === null || event.timeStamp - this.#shownAt < SHORTEST_LOOK_MS) return;
    this.onAccept(this.#card.advice.label, this.#confidence ? confidence : null, event);
  }

  #draw() {
    const { suggestion } = this.hand;
    const advice = suggestion && this.#card?.advice;
    this.root.dataset.timing = suggestion;
    this.root.hidden = !suggestion;
    this.recapTool.hidden = this.#first;
    this.recapTool.classList.toggle("waiting", this.recap.cards.length > 0);
    this.#shownAt = advice && !advice.unsure ? (this.#shownAt ?? performance.now()) : null;
    this.accept.hidden = this.#shownAt === null;
    this.acceptLow.hidden = this.accept.hidden || !this.#confidence;
    this.accept.title = this.#confidence ? "Accept, with high confidence" : "Answer as the model does";
    this.accept.replaceChildren(cap("Enter"), this.#confidence ? "Accept, high" : "Accept");
    this.stage.showHeat(advice?.heat);
    if (advice) return this.words.replaceChildren(`Model ${advice.version}: `, ...inWords(advice, this.opinions));
    const waiting = this.#card?.advice === null ? "The model has no suggestion for this case." : "";
    const words = this.#first ? waiting : this.#news || "The model's answers come after yours.";
    this.words.replaceChildren(el(!this.#first && this.#news ? "span" : "span.quiet", { title: words }, words));
  }
}
