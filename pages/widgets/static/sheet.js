// The contact sheet: select a stretch of a video, choose its frames, and make it a case.
import { describe, get, post, request } from "./api.js";
import { button, counted, el } from "./dom.js";
import { ARROWS, cap } from "./keys.js";
import { Moments, STRIDES } from "./moments.js";
import { stretchForm } from "./stretch.js";

export const create = (data, tell) => new Sheet(data, tell);

class Sheet {
  cuts = [];
  // The first end of a stretch that is being selected, and then the stretch with its frames.
  anchor = null;
  draft = null;

  constructor(data, tell) {
    this.data = data;
    this.tell = tell;
    this.path = `/clips/${data.clip}`;
    this.grid = new Moments(this.path, (number, extend) => this.#click(number, extend));
    this.panel = el(".panel");
    this.status = el("p", { role: "status" });
    const onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Escape") this.#close();
    };
    this.root = el(".contact", { onkeydown }, this.grid.root, this.grid.loupe, el(".side", {}, this.status, this.panel));
  }

  async update(data, arriving) {
    if (!arriving && String(data.stamp) === String(this.data.stamp)) return;
    this.data = data;
    await this.#attempt("", () => this.#load());
  }

  async #load() {
    const { moments, cuts } = await get(this.path);
    this.cuts = cuts;
    this.grid.fill(moments);
    this.#draw();
  }

  async #attempt(doing, work) {
    const focused = this.root.matches(":focus-within");
    this.root.inert = true;
    this.status.replaceChildren(doing);
    try {
      this.status.replaceChildren((await work()) ?? "");
    } catch (error) {
      this.#warn(describe(error));
    }
    this.root.inert = false;
    if (focused) this.grid.focus();
  }

  #click(number, extend) {
    const { draft, anchor } = this;
    const cut = this.cuts.find(({ first, last }) => first <= number && number <= last);
    this.grid.focus();
    if (anchor !== null) return this.#select(Math.min(anchor, number), Math.max(anchor, number));
    if (draft && extend) {
      const nearerStart = Math.abs(number - draft.first) < Math.abs(number - draft.last) || number < draft.first;
      draft[nearerStart ? "first" : "last"] = number;
      draft.frames = draft.frames.filter(({ moment }) => draft.first <= moment && moment <= draft.last);
    } else if (draft && draft.first <= number && number <= draft.last) {
      const others = draft.frames.filter(({ moment }) => moment !== number);
      const adding = others.length === draft.frames.length && others.length < this.data.mostFrames;
      draft.frames = adding ? [...others, this.#pick(number)].sort((a, b) => a.moment - b.moment) : others;
      if (others.length >= this.data.mostFrames) return this.#warn(`A case has at most ${this.data.mostFrames} frames.`);
    } else if (draft && this.#unsaved(draft)) {
      return this.#warn("Save or cancel this stretch first. Shift-click lengthens it.");
    } else {
      [this.draft, this.anchor] = cut ? [structuredClone(cut), null] : [null, number];
    }
    this.status.replaceChildren();
    this.#draw();
  }

  #unsaved({ unticked, ...draft }) {
    return JSON.stringify(draft) !== JSON.stringify(this.cuts.find((cut) => cut.case === draft.case));
  }

  #warn(text) {
    this.status.replaceChildren(el("span.error", {}, text));
  }

  #pick(moment) {
    return { moment, light: this.data.light, magnified: null };
  }

  async #select(first, last) {
    await this.#attempt("", async () => {
      const best = await post(`${this.path}/suggest`, [first, last]);
      this.anchor = null;
      this.draft = { first, last, frames: best.map((moment) => this.#pick(moment)), details: {} };
      this.grid.keeping(first, () => this.#draw());
    });
    this.panel.querySelector(".fields input")?.focus({ preventScroll: true });
  }

  #close() {
    this.anchor = this.draft = null;
    this.status.replaceChildren();
    this.#draw();
    this.grid.focus();
  }

  #save(lesion) {
    if (!this.draft.frames.length) return this.#warn("Click a moment in the stretch to give it a frame.");
    if (![...this.panel.querySelectorAll("input")].every((input) => input.reportValidity())) return;
    return this.#attempt("Taking the frames from the video…", async () => {
      await post(`${this.path}/cuts`, { ...this.draft, lesion });
      this.draft = null;
      await this.#load();
      this.tell(Date.now());
      return "Saved. It is in the readers' queue.";
    });
  }

  #remove() {
    return this.#attempt("", async () => {
      await request("DELETE", `${this.path}/cuts/${this.draft.case}`);
      this.draft = null;
      await this.#load();
      this.tell(Date.now());
      return "Taken out of the queue. It is in the Library, as excluded.";
    });
  }

  #draw() {
    const { draft, anchor } = this;
    this.grid.draw(draft ?? (anchor === null ? null : { first: anchor, last: anchor }), this.cuts);
    this.panel.replaceChildren(...(draft ? this.#form(draft) : this.#overview()));
  }

  #overview() {
    const open = (cut) => {
      [this.anchor, this.draft] = [null, structuredClone(cut)];
      this.#draw();
      this.grid.reveal(cut.first);
      this.panel.querySelector(".fields input").focus({ preventScroll: true });
    };
    const thin = (stride) => {
      const onclick = () => {
        this.grid.thin(stride, () => this.#draw());
        this.grid.focus();
      };
      return button("", { onclick, "aria-pressed": stride === this.grid.stride }, `${stride} s`);
    };
    return [
      el("h2", {}, this.anchor === null ? "To cut a case, click its first moment" : "Now click its last moment"),
      this.anchor === null
        ? el("p.quiet", {}, "What you do not cut stays out of the queue. Dim pictures are blurred or badly lit. Green ones are in a case, and ticks are its frames.")
        : button("", { onclick: () => this.#close() }, "Cancel"),
      el("p.quiet", {}, Object.keys(ARROWS).map(cap), " and ", cap("Enter"), " do what the pointer does."),
      el(".tools", {}, "A picture every", STRIDES.map(thin)),
      ...this.cuts.map((cut, place) => {
        const { patient, specimen, site } = cut.details;
        const words = [`Case ${place + 1}`, this.grid.span(cut), patient, specimen && `jar ${specimen}`, site];
        return button(".entry", { onclick: () => open(cut) }, words.filter(Boolean).join(" · "));
      }),
    ];
  }

  #form(draft) {
    const action = (label, onclick, tone = "") => button(tone, { onclick }, label);
    return [
      el("h2", {}, `${this.grid.span(draft)}, ${counted(draft.frames.length, "frame")}`),
      el("p.quiet", {}, "Click in the stretch to add or drop a frame. Shift-click moves its nearer end."),
      ...stretchForm(draft, this.data, (moment) => this.grid.picture(moment)),
      el(".tools", {},
        draft.case
          ? [action("Save changes", () => this.#save(true), ".primary"), action("Remove case", () => this.#remove())]
          : [action("Save lesion", () => this.#save(true), ".primary"), action("Save as normal", () => this.#save(false))],
        action("Cancel", () => this.#close())),
    ];
  }
}
