// The Review page: doubtful cases one by one. Only pixels are fetched ahead; a case's reads and
// histology come as it goes on screen, since the server records that as an exposure.
import { describe, get, post } from "./api.js";
import { button, counted, el, homeButton, NUMBERS, press } from "./dom.js";
import { Evidence } from "./evidence.js";
import { listen, toolsIn } from "./keys.js";
import { Reel } from "./reel.js";
import { onlyBoxes, Stage } from "./stage.js";
import { Verdict } from "./verdict.js";

// Counting a large queue takes a while, so it waits for a pause this many times as long.
const COUNT_PATIENCE = 40;
const DONE = { reread: "Sent for another read.", exclude: "Excluded.", reopen: "Opened again." };
const ACTIONS = {
  reread: {
    code: "KeyA", label: "Another read", title: "Send it to an expert who has not seen it",
    effect: "It goes to an expert who has not seen it, and comes back here once read.",
    reasons: ["The experts are evenly split", "A second opinion is needed"],
  },
  exclude: {
    code: "KeyE", label: "Exclude", title: "Take it out of the study's figures and exports",
    effect: "It leaves the queue, the figures and the datasets. Its reads are kept.",
    reasons: ["The frames are too poor to judge", "The frames show several lesions", "Not a colonoscopy frame"],
  },
  reopen: {
    code: "KeyO", label: "Open again", title: "Withdraw what was settled, and put the case back in the queue",
    effect: "What was settled is withdrawn, and stays in the history.",
    reasons: ["Saved by mistake", "New information"],
    barred: (card) => card.waiting,
  },
};

export class Review {
  card = null;
  tally = null;
  #names = false;
  #listing = false;
  #busy = false;
  #passed = [];
  // The cases dealt with in this sitting, and which of them is on screen, if any.
  #trail = [];
  #place = null;
  // A reel for each first frame that was fetched ahead.
  #ahead = new Map();
  #counting = null;
  #countMs = 0;

  constructor(data, leave) {
    this.study = data.study;
    this.path = `/studies/${data.study}/review`;
    this.stage = new Stage({ editable: false, fullScreen: () => this.root, onPainted: () => this.#preload() });
    this.evidence = new Evidence(data);
    const ready = () => (this.#busy || !this.card ? null : this.card.frames.length ? this.stage.paintedAt : 0);
    this.verdict = new Verdict(data, ready, (judgement) => this.#judge(judgement), {
      actions: ACTIONS,
      needsReason: true,
      prompt: "Choose an answer or an action, give a reason, and press Enter.",
    });

    const keys = {};
    const tool = toolsIn(keys);
    this.undo = tool("KeyZ", "Undo", "Open the last case again", () => this.#undo());
    this.back = tool("ArrowUp", "Back", "Look at an earlier case", () => this.#go(-1));
    this.forward = tool("ArrowDown", "Forward", "Return towards the queue", () => this.#go(1));
    this.skip = tool("KeyX", "Skip", "Leave this case for later", () => this.#skip());
    this.namesTool = tool("KeyI", "Names", "Show who the readers are; this is recorded", () => this.#toggleNames());
    this.listTool = tool("KeyL", "Settled", "List the cases that were last settled", () => this.#toggleList());
    const audit = tool("KeyQ", "Audit the model", "Look at the labels that the model contradicts", leave);
    this.title = el("b.title");
    this.count = el("span.count.quiet");
    this.remark = el(".remark", { role: "status" });
    this.root = el(".viewer.review", {},
      el(".top", {}, el("h1", {}, "Doubtful cases"), this.count, this.remark,
        el(".tools", {}, this.undo, this.back, this.forward, this.skip, this.namesTool, this.listTool, audit)),
      el(".middle", {},
        el(".left", {}, this.stage.root, this.stage.tools, this.verdict.root),
        el(".beside", {}, this.title, this.evidence.root)),
    );
    listen(this.root, () => ({ ...keys, ...this.stage.keys, ...this.verdict.keys }));
    this.#show(null);
    this.stage.say(el("p.quiet", {}, "Fetching the first case…"));
  }

  update(data) {
    this.#names = false;
    this.#fetch(data.case, null, { keep: true }).then(() => this.#count());
  }

  // One request at a time. Resolves to the reply, or to nothing if it failed.
  async #ask(path, body) {
    if (this.#busy) return;
    this.#busy = true;
    try {
      return await post(`${this.path}/${path}`, { names: this.#names, passed: this.#passed, ...body });
    } catch (error) {
      if (this.card) this.verdict.warn(`${body ? "Not saved. " : ""}${describe(error)}`);
      else this.stage.say(el("p", {}, describe(error)), button(".primary", { onclick: () => this.#fetch() }, "Go to the queue"));
    } finally {
      this.#busy = false;
    }
  }

  async #fetch(code, place = null, options) {
    const reply = await this.#ask(code ? `cases/${encodeURIComponent(code)}` : "next");
    if (!reply) return false;
    this.#place = place;
    this.#take(reply, options);
    return true;
  }

  #take({ card, ahead }, options) {
    this.#show(card, options);
    if (ahead) this.#ahead = new Map(ahead.map((path) => [path, this.#ahead.get(path) ?? new Reel([{ path }])]));
    if (!card) this.#finish();
  }

  #show(card, options) {
    const [same, previous] = [card && card.code === this.card?.code, this.stage.reel];
    this.card = card;
    this.#listing = this.title.hidden = false;
    this.verdict.show(card, options);
    this.title.textContent = this.title.title = card ? [card.name, ...card.about].filter(Boolean).join(" · ") : "";
    this.root.classList.toggle("idle", !card);
    this.root.classList.toggle("earlier", this.#place !== null);
    this.undo.disabled = !this.#trail.length;
    this.back.disabled = !this.#trail.length || this.#place === 0;
    this.forward.disabled = this.#place === null;
    this.skip.disabled = !card;
    press(this.namesTool, this.#names);
    press(this.listTool, false);
    if (card) this.evidence.show(card);
    else this.evidence.clear();
    const paths = (frames) => frames?.map((frame) => frame.path).join();
    if (same && paths(previous?.frames) === paths(card.frames)) return this.stage.remark({ boxes: card.boxes });
    if (card?.frames.length) {
      const reel = this.#ahead.get(card.frames[0].path) ?? new Reel([]);
      this.#ahead.delete(card.frames[0].path);
      this.stage.open(Object.assign(reel, { frames: card.frames, clip: card.clip }), onlyBoxes(card.boxes));
    } else {
      this.stage.say(card && el("p.quiet", {}, "This case has no frames."));
    }
    previous?.rest();
  }

  async #preload() {
    await this.stage.prepare(this.#ahead.values().next().value);
    for (const reel of [...this.#ahead.values()]) await reel.decode(0).catch(() => {});
  }

  async #judge(judgement) {
    const { code, waiting } = this.card;
    const reply = await this.#ask(`cases/${code}/verdict`, judgement);
    if (!reply) return;
    if (reply.overtaken) {
      this.#take(reply, { keep: true });
      return this.verdict.warn(reply.overtaken);
    }
    const stays = reply.card?.code === code;
    this.#trail = [...this.#trail.filter((other) => other !== code), ...(stays ? [] : [code])];
    this.#passed = this.#passed.filter((other) => other !== code);
    this.#place = null;
    if (this.tally) this.tally.waiting += (stays && reply.card.waiting) - waiting;
    this.#take(reply);
    this.remark.textContent = DONE[judgement.action] ?? (judgement.answer ? `Decided: ${judgement.answer}.` : "Histology set aside.");
    this.#showCount();
    clearTimeout(this.#counting);
    this.#counting = setTimeout(() => this.#count(), COUNT_PATIENCE * this.#countMs);
  }

  async #skip() {
    if (this.#busy) return;
    if (this.card.waiting) this.#passed.push(this.card.code);
    if (await this.#fetch()) this.remark.textContent = "Skipped.";
  }

  #go(by) {
    const place = (this.#place ?? this.#trail.length) + by;
    this.remark.textContent = "";
    return this.#fetch(this.#trail[place], this.#trail[place] ? place : null);
  }

  async #undo() {
    const there = this.#place !== null || (await this.#go(-1));
    if (there && !this.card.waiting) this.verdict.choose({ action: "reopen", answer: null });
  }

  async #toggleNames() {
    if (this.#busy) return;
    press(this.namesTool, (this.#names = !this.#names));
    if (this.card) await this.#fetch(this.card.code, this.#place, { keep: true });
  }

  async #toggleList() {
    const settled = !this.#listing && (await this.#ask("settled"));
    press(this.listTool, (this.#listing = Boolean(settled)));
    this.title.hidden = this.#listing;
    if (settled) this.evidence.list(settled, (code) => this.#fetch(code));
    else if (this.card) this.evidence.show(this.card);
    else this.evidence.clear();
  }

  async #count() {
    const start = performance.now();
    this.tally = await get(`${this.path}/tally`).catch(() => this.tally);
    this.#countMs = performance.now() - start;
    this.#showCount();
  }

  #showCount() {
    if (!this.tally) return;
    const { waiting, decided, decided_by_a_reader: own } = this.tally;
    const number = NUMBERS.format;
    this.count.textContent = `${number(waiting)} to review · ${number(decided)} decided${own ? `, ${number(own)} by one of the case's readers` : ""}`;
  }

  async #finish() {
    const skipped = this.#passed.length;
    const again = () => {
      this.#passed = [];
      this.#fetch().then(() => this.#count());
    };
    const more = el(".more.quiet");
    this.stage.say(
      el("h2", {}, skipped ? "Only skipped cases are left" : "Nothing is waiting for review"),
      el("p", {}, "Cases come here when experts disagree, histology conflicts, cancer is suspected or a reader raises a flag."),
      more,
      el(".tools", {},
        button(skipped ? ".primary" : "", { onclick: again }, skipped ? `Look again at ${counted(skipped, "skipped case")}` : "Check again"),
        homeButton(this.study, skipped ? "" : ".primary")));
    const [masked] = await Promise.all([get(`${this.path}/masked`).catch(() => 0), this.#count()]);
    const awaited = this.tally?.awaiting_a_read;
    if (awaited) more.append(el("p", {}, `Waiting for another read: ${counted(awaited, "case")}.`));
    if (masked) more.append(el("p", {}, `Left out until you have read them on the Label page: ${counted(masked, "case")}.`));
  }
}
