// The audit of disagreements. The frames come alone; the label and the model's answer come only in
// reply to the reviewer's own.
import { inWords } from "./advice.js";
import { Answers } from "./answers.js";
import { describe, post, Refused } from "./api.js";
import { button, el, homeButton, NUMBERS } from "./dom.js";
import { Evidence } from "./evidence.js";
import { listen, toolsIn } from "./keys.js";
import { fact } from "./opinions.js";
import { Reel } from "./reel.js";
import { Stage } from "./stage.js";
import { Verdict } from "./verdict.js";

const ACTIONS = {
  "model wrong": {
    code: "KeyM", label: "Model wrong", title: "The label is right",
    effect: "The label stays, and the case leaves the audit.",
    reasons: ["The pattern fits the label", "The model looks at something other than the lesion"],
  },
  ambiguous: {
    code: "KeyA", label: "Ambiguous", title: "The frames fit either class",
    effect: "The label stays, and the case leaves the audit.",
    reasons: ["The frames fit either class", "The frames are too poor to judge"],
  },
};

export class Audit {
  question = null;
  // The server's reply to the reviewer's answer.
  revealed = null;
  #busy = false;
  #passed = [];
  #ahead = null;

  constructor(data, leave) {
    this.path = `/studies/${data.study}/inquiries`;
    [this.study, this.notice] = [data.study, data.notice];
    this.stage = new Stage({ editable: false, fullScreen: () => this.root, heat: true, onPainted: () => this.#ahead?.decode(0).catch(() => {}) });
    this.evidence = new Evidence(data);
    const ready = () => (this.#busy ? null : this.stage.paintedAt);
    this.answers = new Answers(data.answers, ready, (answer) => this.#answer(answer));
    this.answers.build({ confidence: false, suspected: false });
    this.verdict = new Verdict(data, ready, (judgement) => this.#conclude(judgement), {
      actions: ACTIONS,
      needsReason: false,
      prompt: "Is the label wrong, the model wrong, or the case ambiguous? Choose, and press Enter.",
      decision: { code: "KeyW", label: "Label wrong", title: "Or press the number of the right answer", answer: () => this.#likelyLabel() },
    });
    this.stage.tools.append(this.stage.heatTool);
    const keys = {};
    const tool = toolsIn(keys);
    this.skip = tool("KeyX", "Skip", "Leave this case for later", () => this.#skip());
    this.count = el("span.count.quiet");
    this.remark = el(".remark", { role: "status" });
    this.title = el("b.title");
    this.model = el(".model");
    this.asking = el(".verdict", {}, this.answers.root, el(".outcome.quiet", {}, "Your own answer first. It changes no label."));
    this.root = el(".viewer.review.audit", {},
      el(".top", {}, el("h1", {}, "Audit of the model"), this.count, this.remark,
        el(".tools", {}, this.skip, tool("KeyQ", "Doubtful cases", "Back to the review queue", leave))),
      el(".middle", {},
        el(".left", {}, this.stage.root, this.stage.tools, this.asking, this.verdict.root),
        el(".beside", {}, this.title, this.model, this.evidence.root)));
    listen(this.root, () => ({ ...keys, ...this.stage.keys, ...(this.revealed ? this.verdict : this.answers).keys }));
    this.#pose(null);
    this.stage.say(el("p.quiet", {}, "Fetching the first case…"));
  }

  update() {
    if (!this.revealed) this.#next();
  }

  // One request at a time. Resolves to the reply, or to nothing if it failed.
  async #ask(path, body, onError) {
    if (this.#busy) return;
    this.#busy = true;
    const reply = await post(`${this.path}/${path}`, body).catch((error) => ({ error }));
    this.#busy = false;
    if (!reply.error) return reply;
    onError(reply.error);
  }

  async #next() {
    const reply = await this.#ask("next", { passed: this.#passed }, (error) => {
      this.#pose(null);
      this.stage.say(el("p", {}, describe(error)), el(".tools", {}, button("", { onclick: () => this.#next() }, "Check again"), homeButton(this.study)));
    });
    if (!reply) return;
    this.count.textContent = `${NUMBERS.format(reply.waiting)} to audit`;
    this.#pose(reply.question);
    this.#ahead = reply.ahead.length ? new Reel([{ path: reply.ahead[0] }]) : null;
    if (reply.question) return;
    const again = () => {
      this.#passed = [];
      this.#next();
    };
    this.stage.say(
      el("h2", {}, reply.waiting ? "Only skipped cases are left" : "Nothing is waiting for the audit"),
      el("p", {}, "Cases come here when the live model, which did not learn from them, contradicts their label."),
      el("p.quiet", {}, "Cases that you have yet to read are left out."),
      el(".tools", {},
        button(reply.waiting ? ".primary" : "", { onclick: again }, reply.waiting ? "Look at them again" : "Check again"),
        homeButton(this.study, reply.waiting ? "" : ".primary")));
  }

  #pose(question) {
    const previous = this.stage.reel;
    [this.question, this.revealed] = [question, null];
    this.root.classList.toggle("idle", !question);
    this.skip.disabled = !question;
    this.asking.hidden = false;
    this.verdict.root.hidden = true;
    this.verdict.show(null);
    this.evidence.clear();
    this.title.textContent = question ? "What do these frames show?" : "";
    this.model.replaceChildren(question ? el("p.quiet", {}, "The label, the reads and the model's answer come once you have given yours.") : "");
    if (!question) return;
    const reel = this.#ahead?.frames[0].path === question.frames[0].path ? this.#ahead : new Reel([]);
    this.stage.open(Object.assign(reel, { frames: question.frames, clip: question.clip }));
    previous?.rest();
  }

  async #answer(answer) {
    const reply = await this.#ask(`${this.question.code}/answer`, { answer }, (error) => {
      this.remark.replaceChildren(el("span.error", {}, describe(error)));
      if (error instanceof Refused) this.#next();
    });
    if (!reply) return;
    this.revealed = reply;
    const { opinions } = this.evidence;
    const { advice, first, similar } = reply;
    this.model.replaceChildren(
      el(".facts", {}, fact("You", opinions.chip(first)), fact(`Model ${advice.version}`, inWords(advice, opinions))),
      el("p.quiet", {}, similar.length ? "The most similar confirmed cases" : "No other case is confirmed by histology or a reviewer."),
      el(".similar", {}, similar.map(({ path, label, source }) =>
        el("figure", { tabIndex: 0, title: `${label}, ${source}` },
          el("img", { src: `/api${path}/thumbnail`, alt: "" }), el("img.large", { src: `/api${path}`, alt: "", loading: "lazy" }), opinions.chip(label)))),
      el("small.quiet", {}, this.notice));
    this.remark.textContent = "";
    this.asking.hidden = true;
    this.verdict.root.hidden = false;
    this.stage.showHeat(advice.heat);
    this.#showCard(reply.card);
  }

  #showCard(card, options) {
    this.revealed.card = card;
    this.title.textContent = this.title.title = [card.name, ...card.about].filter(Boolean).join(" · ");
    this.evidence.show(card);
    this.verdict.show(card, options);
    this.stage.remark({ boxes: card.boxes });
  }

  #likelyLabel() {
    const { card, first, advice } = this.revealed;
    return [card.label, "cannot assess"].includes(first) ? advice.label : first;
  }

  async #conclude({ action, ...judgement }) {
    const { code, label } = this.revealed.card;
    const finding = action === "decide" ? "label wrong" : action;
    const reply = await this.#ask(`${code}/finding`, { ...judgement, finding }, (error) => this.verdict.warn(`Not saved. ${describe(error)}`));
    if (!reply) return;
    if (reply.overtaken) {
      this.#showCard(reply.card, { keep: true });
      return this.verdict.warn(reply.overtaken);
    }
    this.remark.textContent = `Saved: ${finding}. The label ${reply.label === label ? "stays" : "is now"} ${reply.label ?? "none"}.`;
    this.#next();
  }

  #skip() {
    if (this.#busy || !this.question) return;
    this.#passed.push(this.question.code);
    this.remark.textContent = "Skipped.";
    this.#next();
  }
}
