// Reads wait in the browser's storage until the server has acknowledged them. Each has a key of its
// own, under its user's code, so tabs never overwrite each other and users never mix.
import { post } from "./api.js";

const BATCH = 50;
const RETRY_MS = 1500;
const outboxes = new Map();

export function outboxOf(user) {
  if (!outboxes.has(user)) outboxes.set(user, new Outbox(user));
  return outboxes.get(user);
}

class Outbox extends EventTarget {
  trouble = null; // or "offline", or "signed out"
  #flushing = null;
  #retry = null;

  constructor(user) {
    super();
    this.user = user;
    this.prefix = `polypdesk:${user}:`;
    addEventListener("storage", () => this.#changed());
    addEventListener("online", () => this.flush());
  }

  #entries() {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(this.prefix))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .filter(Boolean)
      .sort((a, b) => a.made - b.made || a.read.sequence - b.read.sequence);
  }

  get waiting() {
    return this.#entries().filter((entry) => !entry.refused);
  }

  get refused() {
    return this.#entries().filter((entry) => entry.refused);
  }

  // Throws if the browser cannot store it: the caller must then stay on the case.
  add(read) {
    const id = crypto.randomUUID();
    this.#put({ made: Date.now(), read: { ...read, id } });
    this.#changed();
  }

  forgetRefused() {
    for (const { read } of this.refused) localStorage.removeItem(this.prefix + read.id);
    this.#changed();
  }

  flush() {
    this.#flushing ??= this.#send().finally(() => (this.#flushing = null));
    return this.#flushing;
  }

  async #send() {
    clearTimeout(this.#retry);
    for (let batch; (batch = this.waiting.slice(0, BATCH)).length; this.#changed()) {
      const age = (made) => Math.max(0, Date.now() - made) / 1000;
      const reads = batch.map(({ made, read }) => ({ ...read, age: age(made) }));
      try {
        const { stored, refused } = await post("/reads", { user: this.user, reads });
        for (const id of stored) localStorage.removeItem(this.prefix + id);
        for (const entry of batch) {
          if (refused[entry.read.id]) this.#put({ ...entry, refused: refused[entry.read.id] });
        }
        this.trouble = null;
      } catch (error) {
        this.trouble = error.status === 401 ? "signed out" : "offline";
        this.#retry = setTimeout(() => this.flush(), RETRY_MS);
        return this.#changed();
      }
    }
  }

  #put(entry) {
    localStorage.setItem(this.prefix + entry.read.id, JSON.stringify(entry));
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
