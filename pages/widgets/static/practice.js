// The Practice page: the keys of Label, and after each answer the label and the experts' findings.
import { Answers } from "./answers.js";
import { describe, post } from "./api.js";
import { button, counted, el } from "./dom.js";
import { Findings } from "./findings.js";
import { cap, listen } from "./keys.js";
import { Opinions } from "./opinions.js";
import { preload, Reel } from "./reel.js";
import { Stage } from "./stage.js";

export const create = (data) => new Practice(data);

class Practice {
  exercise = null; // on screen
  #next = null;
  #offer = null;
  #answered = false;
  #busy = false;
  #fields = null;
  #score = { right: 0, of: 0 };

  constructor(data) {
    this.path = `/studies/${data.study}/practice`;
    this.stage = new Stage({ editable: false, fullScreen: () => this.root });
    this.findings = new Findings(data, () => this.#askHint());
    const ready = () => (this.#busy || this.#answered ? null : this.stage.paintedAt);
    this.answers = new Answers(data.answers, ready, (...given) => this.#answer(...given));
    this.opinions = new Opinions(data.answers);
    this.lesson = el(".evidence");
    this.count = el("span.quiet");
    this.remark = el("span.error", { role: "status" });
    const onwards = () => this.#answered && this.#open(this.#next);
    this.onwards = button(".tool.primary", { onclick: onwards }, cap("Enter"), "Next case");
    this.root = el(".viewer.practice.idle", {},
      el(".top", {}, el("h1", {}, "Practice"), this.count, this.remark),
      el(".middle", {}, el(".left", {}, this.stage.root, this.stage.tools), this.findings.root, el(".beside", { role: "status" }, this.lesson)),
      el(".bottom", {}, this.answers.root, el(".actions", {}, this.onwards)),
    );
    listen(this.root, () => ({
      Enter: onwards, ArrowDown: onwards, ...this.stage.keys, ...(!this.#answered && this.findings.keys), ...this.answers.keys,
    }));
    this.stage.say(el("p.quiet", {}, "Fetching a case…"));
  }

  update({ fields }, arriving) {
    if (this.#fields !== (this.#fields = String(fields))) {
      this.findings.build(fields);
      this.findings.show({});
      this.answers.build({ confidence: fields.includes("confidence") });
    }
    if (arriving) this.#deal();
  }

  async #deal() {
    try {
      this.#take(await post(this.path));
      if (!this.#next || this.#next.ticket !== this.exercise?.ticket) this.#open(this.#next);
    } catch (error) {
      this.#open(null);
      this.stage.say(el("p", {}, describe(error)), button(".primary", { onclick: () => this.#deal() }, "Try again"));
    }
  }

  #take({ exercise, offer }) {
    const path = `${this.path}/${exercise?.ticket}`;
    const frames = exercise?.frames.map((frame, number) => ({ ...frame, path: `${path}/frames/${number}` }));
    this.#next = exercise && { ticket: exercise.ticket, path, reel: new Reel(frames, exercise.playable ? `${path}/video` : null) };
    this.#offer = offer;
    const { right, of } = this.#score;
    const supply = offer.unseen ? `${counted(offer.unseen, "case")} new to you` : "You have seen every case; they now come again";
    this.count.textContent = [of && `${right} of ${of} right`, offer.cases && supply].filter(Boolean).join(" · ");
  }

  #open(exercise) {
    const previous = this.exercise;
    this.exercise = exercise;
    this.#setAnswered(false);
    this.hint = null;
    this.findings.show({});
    this.answers.mark(null);
    this.root.classList.toggle("idle", !exercise);
    if (exercise) this.stage.open(exercise.reel);
    else this.#sayWhyNot();
    previous?.reel.rest();
  }

  #setAnswered(answered) {
    this.root.classList.toggle("answered", (this.#answered = answered));
    this.onwards.disabled = !answered;
    this.answers.root.inert = answered;
    if (!answered) this.lesson.replaceChildren();
  }

  #sayWhyNot() {
    const held = this.#offer?.held_back;
    this.stage.say(el("h2", {}, "There are no cases to practise on yet"), el("p", {}, held
      ? `${counted(held, "teaching case")} will come here once you have read them blind on the Label page.`
      : "An admin sets cases aside on this page, under Teaching cases."));
  }

  #askHint() {
    if (!this.exercise) return;
    const asking = (this.hint = post(`${this.exercise.path}/hint`, this.findings.values).catch(() => null));
    asking.then((hint) => asking === this.hint && this.findings.showHint(hint));
  }

  async #answer(answer, confidence) {
    this.#busy = true;
    this.remark.textContent = "";
    try {
      const findings = { ...this.findings.values, ...(confidence && { confidence }) };
      const reply = await post(this.exercise.path, { answer, findings });
      this.#score.of += 1;
      this.#score.right += reply.lesson.answer === reply.lesson.label;
      this.answers.mark(reply.lesson.answer, confidence);
      this.#teach(reply.lesson);
      this.#take(reply);
      if (this.#next) preload([this.#next.reel]);
    } catch (error) {
      this.remark.textContent = `Not saved. ${describe(error)}`;
      if (error.status === 404) await this.#deal();
    } finally {
      this.#busy = false;
    }
  }

  #teach({ answer, label, source, pathology, own, experts, why, boxes, aided }) {
    const { opinions } = this;
    const right = answer === label;
    this.lesson.replaceChildren(...[
      el(`h2${right ? ".right" : ".error"}`, {}, right ? "✓ Right" : "✗ Not this time"),
      el(".facts.truth", {}, opinions.chip(label), el("p", {}, [...pathology, source].join(", "))),
      opinions.list([own, ...experts]),
      !experts.length && el("p.quiet", {}, "No expert has read this case yet."),
      why.length > 0 && el(".hint", {}, el("p.quiet", {}, "By an expert's findings"), why.map((line) => el("p", {}, line))),
      aided && el("p.quiet", {}, "You had seen this case's label before, so it does not count in your LC-CUSUM."),
    ].filter(Boolean));
    this.#setAnswered(true);
    this.stage.remark({ boxes });
  }
}
