// The Label page: one key stores a read on the case that is on screen, and shows the next.
import { Adviser } from "./adviser.js";
import { Answers } from "./answers.js";
import { post } from "./api.js";
import { counted, el, NUMBERS, press } from "./dom.js";
import { ending } from "./ending.js";
import { Findings } from "./findings.js";
import { Hand } from "./hand.js";
import { cap, listen, toolsIn } from "./keys.js";
import { outboxOf } from "./outbox.js";
import { savedSign } from "./saving.js";
import { Stage } from "./stage.js";

const MOST_UNSAVED = 20;
const POLL_MS = 3000;
// Time on a case stops while the tab is hidden or another page is open.
const TICK_MS = 250;

export const create = (data) => new Label(data);

class Label {
  card = null; // on screen
  draft = null;
  #saying = null;
  #since = 0;
  #built = {};

  constructor(data) {
    this.study = data.study;
    this.outbox = outboxOf(data.user);
    this.hand = new Hand(data, this.outbox, () => this.#refresh());
    this.stage = new Stage({ editable: true, fullScreen: () => this.root, onPainted: () => this.#painted() });
    this.findings = new Findings(data, () => this.#askHint());
    this.answers = new Answers(data.answers, () => this.stage.paintedAt, (...given) => this.#answer(...given));
    this.adviser = new Adviser(data, this.hand, this.stage, {
      onAccept: (answer, confidence, event) => this.answers.meant("accept", event) && this.#answer(answer, confidence),
      onReopen: (card) => this.#reopen(card),
      onLeave: () => this.#leaveRecap(),
    });
    const { recap } = this.adviser;

    const keys = {};
    const tool = toolsIn(keys);
    this.note = el("input.note", {
      placeholder: "Note", "aria-label": "Note", maxLength: data.maxNote,
      oninput: () => this.draft && (this.draft.note = this.note.value),
      onkeydown: (event) => {
        event.stopPropagation();
        if (["Enter", "Escape"].includes(event.key) && !event.isComposing) this.note.blur();
      },
    });
    keys.KeyN = () => this.note.focus();
    this.undo = tool("KeyZ", "Undo", "Take back the last read", () => this.#undo());
    this.back = tool("ArrowUp", "Back", "Look at an earlier case", () => this.#go(-1));
    this.forward = tool("ArrowDown", "Forward", "Return towards the present case", () => this.#go(1));
    this.flag = tool("KeyM", "Flag", "Ask a reviewer to look at this case", () => {
      if (this.draft) press(this.flag, (this.draft.flagged = !this.draft.flagged));
    });
    this.skip = tool("KeyX", "Skip", "Leave this case unanswered", (event) => this.answers.meant("skip", event) && this.#answer(null));
    this.count = el("span.count");
    this.bar = el("progress", { max: 1, value: 0, "aria-label": "Progress" });
    this.remark = el(".remark", { role: "status" });
    this.root = el(".viewer", {},
      el(".top", {}, el("h1.unseen", {}, "Label"), this.bar, this.count, savedSign(this.outbox), this.remark),
      el(".middle", {}, el(".left", {}, this.stage.root, this.stage.tools, this.adviser.root), this.findings.root),
      el(".bottom", {}, this.answers.root,
        el(".actions", {}, el(".tools", {}, this.undo, this.back, this.forward, this.skip, this.flag), el("label", {}, cap("KeyN"), this.note))),
      recap.root,
    );
    const parts = [this.stage, this.findings, this.adviser, this.answers, this.stage.marking.sketch];
    listen(this.root, () => (recap.isOpen ? recap.keys : Object.assign({}, keys, ...parts.map((part) => part.keys))));
    this.root.onpointerdown = () => this.hand.renew();
    setInterval(() => this.#clock(), TICK_MS);
    setInterval(() => this.root.isConnected && (this.card ? this.adviser.ask() : this.#poll()), POLL_MS);
    this.#sayWhyNot();
  }

  update(_, arriving) {
    if (arriving) this.hand.open();
  }

  #poll() {
    if (this.hand.failure || ["more", "held by others"].includes(this.hand.outlook)) this.hand.lease();
    else this.hand.renew();
  }

  // Brings the screen in line with the hand, without disturbing a case that is being read.
  #refresh() {
    const { ahead, behind, progress } = this.hand;
    if (!ahead.includes(this.card) && !behind.includes(this.card)) this.#open(ahead[0]);
    if (progress) {
      this.count.textContent = `${NUMBERS.format(progress.answered)} read, ${NUMBERS.format(progress.left)} to go`;
      this.bar.value = progress.answered / (progress.answered + progress.left || 1);
    }
    const place = behind.indexOf(this.card);
    this.undo.disabled = !behind.length || this.hand.outlook === "closed";
    this.back.disabled = !behind.length || place === 0;
    this.forward.disabled = place < 0;
    this.adviser.refresh();
  }

  #open(card) {
    this.#clock();
    const previous = this.card;
    this.card = card ?? null;
    this.note.blur();
    // A new protocol takes effect between cases, never under the reader's hands.
    if (this.hand.fields && this.#built.protocol !== this.hand.protocol) {
      this.#built = { protocol: this.hand.protocol, fields: this.hand.fields };
      this.findings.build(this.hand.fields);
      this.answers.build({ confidence: this.hand.fields.includes("confidence") });
    }
    // An earlier read changes only if it is answered again, so it is edited as a copy.
    const earlier = this.hand.behind.includes(card);
    this.draft = earlier ? structuredClone(card.draft) : card?.draft;
    this.note.value = this.draft?.note ?? "";
    press(this.flag, this.draft?.flagged);
    this.findings.show(this.draft?.findings ?? {});
    this.answers.mark(this.draft?.answer, this.draft?.findings.confidence);
    this.root.classList.toggle("idle", !card);
    this.skip.disabled = this.flag.disabled = this.note.disabled = !card;
    this.root.classList.toggle("earlier", earlier);
    if (card) {
      this.#saying = this.hint = null;
      this.stage.open(card.reel, this.draft);
      if (Object.keys(this.#found()).length) this.#askHint();
    } else {
      this.#sayWhyNot();
    }
    this.adviser.show(this.card, this.#built.fields);
    if (previous && previous !== card && !this.hand.ahead.includes(previous)) previous.reel.rest();
  }

  // The same words are left as they are, so that a button among them keeps the focus.
  #sayWhyNot() {
    const words = ending(this.hand, this.study);
    if (this.#saying !== (this.#saying = words.textContent)) this.stage.say(words);
  }

  #painted() {
    this.#since = performance.now();
    this.adviser.ask();
    this.hand.keepUp();
    this.stage.prepare(this.hand.ahead.find((card) => card !== this.card)?.reel);
  }

  #clock() {
    const now = performance.now();
    const looking = this.draft && this.stage.paintedAt !== null && this.root.isConnected && !document.hidden && !this.adviser.recap.isOpen;
    if (looking) this.draft.seconds += Math.min(now - this.#since, 4 * TICK_MS) / 1000;
    this.#since = now;
  }

  // The findings that the protocol on screen asks for, less confidence.
  #found() {
    const asked = this.#built.fields.flatMap((field) => this.findings.schemes[field]?.feature ?? []);
    return Object.fromEntries(Object.entries(this.draft.findings).filter(([key]) => asked.some((feature) => feature.key === key)));
  }

  #askHint() {
    if (!this.card) return;
    const asking = (this.hint = post(`/tickets/${this.card.ticket}/hint`, this.#found()).catch(() => null));
    asking.then((hint) => asking === this.hint && this.findings.showHint(hint));
    this.hand.renew();
  }

  #answer(answer, confidence) {
    this.#clock();
    const { card, hint } = this;
    const findings = { ...this.#found(), ...(confidence && { confidence }) };
    const draft = { ...this.draft, answer, findings, seconds: Math.round(this.draft.seconds * 100) / 100 };
    if (!this.#keep(() => this.hand.record(card, draft, this.#built.protocol))) return;
    this.#moveTo(this.hand.ahead[0]);
    const said = answer ? `Last read: ${answer}${confidence ? `, ${confidence} confidence` : ""}.` : "Skipped.";
    const remark = this.#remark(said);
    this.adviser.recap.resume();
    hint?.then((given) => {
      if (!given?.contradicted.includes(answer) || !remark.isConnected) return;
      this.#remark(`You answered ${answer}, but your findings point elsewhere. ${given.lines[0]}. Undo to look again.`, ".warning");
    });
  }

  #undo() {
    const { behind } = this.hand;
    const card = behind.includes(this.card) ? this.card : behind.at(-1);
    if (!card || !this.#keep(() => this.hand.undo(card, this.#built.protocol))) return;
    this.#moveTo(card);
    this.#remark("Taken back. Answer it again.");
  }

  #go(by) {
    const { behind, ahead } = this.hand;
    const place = behind.includes(this.card) ? behind.indexOf(this.card) : behind.length;
    const target = place + by;
    if (target < 0 || target > behind.length) return;
    this.#moveTo(behind[target] ?? ahead[0]);
    const back = counted(behind.length - target, "case");
    this.#remark(behind[target] ? `${back} back. Changes are saved only if you answer it again.` : "", ".warning");
  }

  #reopen(card) {
    this.hand.reopen(card);
    this.#moveTo(card);
    this.#remark("Answer again to change your read, or press L to keep it.", ".warning");
  }

  #leaveRecap() {
    if (this.hand.behind.includes(this.card)) {
      this.#moveTo(this.hand.ahead[0]);
      this.#remark("");
    } else {
      this.adviser.show(this.card, this.#built.fields);
    }
  }

  #moveTo(card) {
    this.#open(card);
    this.#refresh();
    if (!card) this.hand.keepUp();
  }

  // Nothing moves on unless the read is safe in the outbox.
  #keep(action) {
    if (this.outbox.waiting.length >= MOST_UNSAVED) {
      this.#remark("Paused until the reads that are waiting have been saved.", ".warning");
      return false;
    }
    try {
      action();
      return true;
    } catch {
      this.#remark("Not recorded: this browser's storage is full or switched off.", ".warning");
      return false;
    }
  }

  #remark(text, tone = "") {
    const node = el(`span${tone}`, { title: text }, text);
    this.remark.replaceChildren(node);
    return node;
  }
}
