// The reader's cases: those leased ahead, and those just read. It never draws anything.
import { get, post } from "./api.js";
import { preload, Reel } from "./reel.js";

const HISTORY = 20;
const LOW = 4;
const RENEW_MS = 60_000;
const READS_BETWEEN_COUNTS = 50;

const blank = () => ({ findings: {}, seen: [], without_lesion: [], boxes: [], note: "", flagged: false, seconds: 0 });

function adopt({ ticket, sequence, frames, playable, own }) {
  const path = `/tickets/${ticket}`;
  const shown = frames.map((frame, number) => ({ ...frame, path: `${path}/frames/${number}` }));
  return { ticket, sequence, reel: new Reel(shown, playable ? `${path}/video` : null), draft: own ?? blank() };
}

export class Hand {
  ahead = [];
  behind = [];
  outlook = null;
  progress = null;
  failure = null;
  #leasedAt = 0;
  #leasing = null;
  #sent = 0;

  constructor({ study, user }, outbox, onChange) {
    Object.assign(this, { path: `/studies/${study}`, user, outbox, onChange });
  }

  async open() {
    await this.lease();
    this.count();
    if (this.behind.length) return;
    const recent = await get(`${this.path}/recent`).catch(() => []);
    if (!this.behind.length && !this.outbox.waiting.length) this.behind = recent.map(adopt);
    this.onChange();
  }

  lease() {
    this.#leasing ??= this.#lease().finally(() => {
      this.#leasing = null;
      this.onChange();
    });
    return this.#leasing;
  }

  async #lease() {
    await this.outbox.flush();
    // The reply can be older than reads that are made while it travels.
    const unsent = () => this.outbox.waiting.map(({ read }) => read.ticket);
    const [before, sent] = [unsent(), this.#sent];
    let reply;
    try {
      reply = await post(`${this.path}/lease`);
    } catch (error) {
      return void (this.failure = error);
    }
    if (reply.user !== this.user) return location.assign("/");
    const busy = new Set([...before, ...unsent()]);
    const leased = new Set(reply.cards.map((card) => card.ticket));
    const known = new Set([...this.ahead, ...this.behind].map((card) => card.ticket));
    // The case on screen stays even if its lease has gone: a late read is kept.
    const stays = (card, place) => leased.has(card.ticket) || busy.has(card.ticket) || (place === 0 && card.draft.seen.length);
    const takenBack = (card) => card.draft.answer === null;
    this.ahead = this.ahead.filter(reply.outlook === "closed" ? takenBack : stays);
    this.ahead.push(...reply.cards.filter(({ ticket }) => !known.has(ticket) && !busy.has(ticket)).map(adopt));
    Object.assign(this, { outlook: reply.outlook, protocol: reply.protocol, fields: reply.fields, suggestion: reply.suggestion, failure: null });
    this.#leasedAt = Date.now();
    preload(this.ahead.map((card) => card.reel));
    if (this.ahead.length) return;
    if (sent !== this.#sent) return this.#lease();
    await this.count();
  }

  // Call whenever the reader does something: leases last only while someone is at work.
  keepUp() {
    const running = this.ahead.length <= LOW && (this.outlook === "more" || !this.ahead.length);
    this.outbox.flush();
    if (running) this.lease();
    else this.renew();
    if (this.#sent % READS_BETWEEN_COUNTS === READS_BETWEEN_COUNTS - 1) this.count();
  }

  renew() {
    if (Date.now() - this.#leasedAt > RENEW_MS) this.lease();
  }

  async count() {
    await this.outbox.flush();
    const sent = this.#sent;
    const progress = await get(`${this.path}/progress`).catch(() => null);
    if (progress && (sent === this.#sent || !this.progress)) this.progress = progress;
    this.onChange();
  }

  // `draft` holds an answer, or none for a skip.
  record(card, draft, protocol) {
    this.#send(card, { ...draft, protocol, kind: draft.answer ? "answer" : "skip" });
    const fresh = this.ahead.includes(card);
    if (this.progress) {
      this.progress.answered += Boolean(draft.answer) - Boolean(!fresh && card.draft.answer);
      this.progress.left = Math.max(0, this.progress.left - fresh);
    }
    card.draft = draft;
    if (!fresh) return;
    this.ahead = this.ahead.filter((other) => other !== card);
    this.behind = [...this.behind, card].slice(-HISTORY);
  }

  undo(card, protocol) {
    this.#send(card, { protocol, kind: "undo", seen: [] });
    if (this.progress) {
      this.progress.answered -= Boolean(card.draft.answer);
      this.progress.left += 1;
    }
    card.draft = { ...card.draft, answer: null };
    this.behind = this.behind.filter((other) => other !== card);
    this.ahead.unshift(card);
  }

  // The card for an earlier read that the server has sent again.
  recall(sent) {
    return [...this.ahead, ...this.behind].find(({ ticket }) => ticket === sent.ticket) ?? adopt(sent);
  }

  // A read older than the history can be gone back to, until the next new one is made.
  reopen(card) {
    if (![...this.ahead, ...this.behind].includes(card)) this.behind.unshift(card);
  }

  async retrySkipped() {
    await this.outbox.flush();
    await post(`${this.path}/retry-skipped`).catch((error) => (this.failure = error));
    this.behind = this.behind.filter((card) => card.draft.answer);
    await this.#leasing; // one that is already on its way may not hold the skipped cases
    await this.lease();
    await this.count();
  }

  #send(card, read) {
    this.outbox.add({ ...read, ticket: card.ticket, sequence: card.sequence + 1 });
    card.sequence += 1;
    this.#sent += 1;
  }
}
