// The Review page has two queues: doubtful cases, and labels that the model contradicts.
import { Audit } from "./audit.js";
import { el } from "./dom.js";
import { Review } from "./review.js";

export function create(data) {
  const [root, made] = [el("div"), {}];
  let shown = null;
  const show = (Queue, given) => {
    const other = Queue === Audit ? Review : Audit;
    shown = made[Queue.name] ??= new Queue(data, () => show(other, { ...data, case: null }));
    root.replaceChildren(shown.root);
    shown.update(given);
  };
  const update = (given, arriving) => {
    const asked = given.queue !== data.queue || given.case !== data.case;
    data = given;
    if (asked || !shown) show(given.queue === "audit" ? Audit : Review, given);
    else if (arriving) show(given.queue === "audit" ? Audit : given.case ? Review : shown.constructor, given);
  };
  return { root, update };
}
