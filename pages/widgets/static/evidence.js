// The side of the Review page: why the case is here, its label, histology, reads and history.
import { button, el } from "./dom.js";
import { fact, Opinions } from "./opinions.js";

export class Evidence {
  root = el(".evidence", { role: "region", "aria-label": "Evidence" });

  constructor({ answers }) {
    this.opinions = new Opinions(answers);
  }

  show(card) {
    const { opinions } = this;
    const { histology } = card;
    const notices = [
      card.status !== "active" && `This case is ${card.status === "no frames" ? "without frames" : card.status}`,
      ...(card.status === "excluded" ? [] : card.doubts),
      card.openElsewhere && "Another reviewer has this case open",
    ];
    this.#fill(
      el(".doubts", {}, notices.filter(Boolean).map((words) => el("span", {}, words))),
      el(".facts", {},
        fact("Label", opinions.chip(card.label, card.label ?? "none"), el("span.quiet", {}, ` ${card.source}`)),
        histology?.text
          ? fact("Histology", opinions.chip(histology.answer, histology.answer ?? "none"),
            card.aside && el("span.warning", {}, " set aside"),
            histology.text !== histology.answer && el("span.quiet", {}, ` ${histology.text}`))
          : fact("Histology", el("span.quiet", {}, "none"))),
      card.reads.length ? opinions.list(card.reads) : el("p.quiet", {}, "Nobody has read this case."),
      card.history.length > 0 && el(".history", {}, card.history.map((event) =>
        el("p", {}, el("span.quiet", {}, `${event["When (UTC)"]} UTC, ${event.Who}: `), event.What,
          event.Details && !event.What.startsWith("Histology") && el("span.said", {}, ` ${event.Details}`)))),
    );
  }

  list(settled, open) {
    this.#fill(
      el("h2", {}, "Last settled"),
      el("p.quiet", {}, settled.length ? "For an older case, press Review this case on its page in the Library." : "Nothing has been settled yet."),
      el(".settled", {}, settled.map(({ code, name, outcome }) =>
        button("", { onclick: () => open(code), title: name }, el("span", {}, name), this.opinions.chip(outcome)))),
    );
  }

  clear() {
    this.#fill();
  }

  #fill(...nodes) {
    this.root.replaceChildren(...nodes.filter(Boolean));
    this.root.scrollTop = 0;
  }
}
