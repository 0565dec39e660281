// The foot of the Review page: a key chooses what to do, and Enter saves it with its reason.
import { Answers } from "./answers.js";
import { button, el, press } from "./dom.js";
import { cap, toolsIn } from "./keys.js";

const USUAL_REASONS = {
  decide: ["The surface and vessel pattern fit this class", "I agree with the histology", "I agree with the majority"],
  aside: ["The frames show another lesion", "The frames miss the lesion", "The biopsy missed the lesion"],
};
const KEPT_REASONS = 20;

export class Verdict {
  card = null;
  #choice = {};
  #reasons = structuredClone(USUAL_REASONS);
  #recalled = -1;

  // `actions` are what can be done besides deciding. `decision` is a key that picks an answer itself.
  constructor({ answers, maxReason }, paintedAt, onSave, { actions, needsReason, prompt, decision }) {
    Object.assign(this, { onSave, actions, needsReason, prompt });
    for (const [name, { reasons }] of Object.entries(actions)) this.#reasons[name] = reasons;
    this.answers = new Answers(answers, paintedAt, (answer) => this.choose({ action: "decide", answer }));
    this.answers.build({ confidence: false, suspected: false });
    this.keys = { ...this.answers.keys, Enter: () => this.#save(), KeyN: () => this.reason.focus() };
    const tool = (code, label, title, action) => toolsIn(this.keys)(code, label, title, (event) => this.answers.meant(code, event) && action());
    const only = (action) => () => this.choose({ action, answer: null });
    this.aside = tool("KeyH", "Set histology aside", "The report does not describe these frames",
      () => this.choose({ aside: !this.#choice.aside }));
    this.tools = Object.fromEntries(Object.entries(actions).map(([name, { code, label, title }]) => [name, tool(code, label, title, only(name))]));
    if (decision) {
      const decide = () => this.choose({ action: "decide", answer: decision.answer() });
      this.tools = { decide: tool(decision.code, decision.label, decision.title, decide), ...this.tools };
    }
    this.reason = el("input.note", {
      placeholder: needsReason ? "Reason" : "Reason (optional)", "aria-label": "Reason", maxLength: maxReason,
      onkeydown: (event) => this.#typed(event),
    });
    const recall = button(".tool", { title: "Step through the usual reasons and your earlier ones", onclick: () => this.#recall(1) }, cap("ArrowUp"), "Usual");
    this.save = button(".tool.go", { onclick: () => this.#save() }, cap("Enter"), "Save");
    this.outcome = el(".outcome", { role: "status" });
    this.root = el(".verdict", {},
      this.answers.root,
      el(".tools", {}, this.aside, Object.values(this.tools), el("label", {}, cap("KeyN"), this.reason), recall, this.save),
      this.outcome);
  }

  // With `keep`, the reason stays on the same case. So does the choice, unless the case has changed:
  // a second press of Enter must not overrule what the reviewer has yet to see.
  show(card, { keep = false } = {}) {
    const same = keep && card && card.code === this.card?.code;
    if (!same || `${card.stamp}` !== `${this.card.stamp}`) this.#choice = { aside: Boolean(card?.aside) };
    if (!same) this.reason.value = "";
    this.card = card;
    this.reason.blur();
    const out = card?.status === "excluded";
    this.aside.disabled = !card?.histology?.answer || out;
    for (const [name, node] of Object.entries(this.tools)) node.disabled = !card || (this.actions[name]?.barred?.(card) ?? out);
    this.reason.disabled = !card;
    this.#draw();
  }

  choose(change) {
    Object.assign(this.#choice, change);
    this.#recalled = -1;
    this.#draw();
    // Setting histology aside is often followed by an answer, so the keys stay live.
    if (change.action) this.reason.focus();
  }

  warn(words) {
    this.outcome.replaceChildren(el("span.error", { title: words }, words));
  }

  #action() {
    const { action, aside } = this.#choice;
    return action ?? (aside && !this.card.aside ? "decide" : null);
  }

  #kind() {
    const action = this.#action() ?? "decide";
    return action === "decide" && this.#choice.aside ? "aside" : action;
  }

  #draw() {
    const { action, answer, aside } = this.#choice;
    this.answers.mark(answer);
    press(this.aside, aside);
    for (const [name, node] of Object.entries(this.tools)) press(node, name === action);
    this.save.disabled = !this.card || !this.#action();
    const [words, tone = ".quiet"] = this.card ? this.#foresee() : [""];
    const own = this.card?.own && answer ? " You read this case too, and the decision will say so." : "";
    this.outcome.replaceChildren(el(`span${tone}`, {}, words + own));
  }

  #foresee() {
    const { action, answer, aside } = this.#choice;
    const histology = !aside && this.card.histology?.answer;
    if (this.actions[action]) return [this.actions[action].effect];
    if (answer && histology && answer !== histology) {
      return [`Histology outranks a decision, so the label will be ${histology}. If it describes other tissue, press Esc and set it aside.`, ".warning"];
    }
    if (answer) return [`The label will be ${answer}${aside ? ", and the histology is marked as not describing these frames" : ""}.`];
    if (this.#action()) return ["The histology does not describe these frames. Choose an answer too, or press Enter to leave the label to the experts."];
    return [this.prompt];
  }

  #typed(event) {
    event.stopPropagation();
    if (event.isComposing) return;
    if (event.key === "Escape") this.reason.blur();
    if (event.key === "Enter" && !event.repeat) this.#save();
    const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    this.#recall(step);
  }

  #recall(step) {
    const reasons = this.#reasons[this.#kind()];
    this.#recalled = Math.max(0, this.#recalled + step) % reasons.length;
    this.reason.value = reasons[this.#recalled];
    this.reason.focus();
  }

  #save() {
    if (this.save.disabled) return;
    const [reason, kind] = [this.reason.value.trim(), this.#kind()];
    if (!reason && this.needsReason) {
      this.reason.focus();
      return this.warn("Give a reason: type one, or press ↑ for a usual one.");
    }
    this.#reasons[kind] = [...new Set([reason, ...this.#reasons[kind]])].filter(Boolean).slice(0, KEPT_REASONS);
    const { answer, aside } = this.#choice;
    this.onSave({ action: this.#action(), answer, histology_aside: aside, reason, stamp: this.card.stamp });
  }
}
