// The sign that says whether the server has every read.
import { signInAgain } from "./api.js";
import { button, counted, el } from "./dom.js";

export function savedSign(outbox) {
  const sign = el("span.saved", { role: "status" });
  const draw = () => {
    const [state, ...words] = standing(outbox);
    sign.dataset.state = state;
    sign.replaceChildren(...words);
  };
  outbox.addEventListener("change", draw);
  draw();
  return sign;
}

function standing(outbox) {
  const { waiting, refused, trouble } = outbox;
  const reads = counted(waiting.length, "read");
  if (waiting.length && trouble === "offline") return ["unsaved", `${reads} not saved yet: kept in this browser until the server answers`];
  if (waiting.length && trouble) return ["unsaved", `${reads} not saved yet `, button("", { onclick: signInAgain }, "Sign in to save")];
  if (refused.length) {
    return ["unsaved", `${counted(refused.length, "read")} refused: ${refused[0].refused} `, button("", { onclick: () => outbox.forgetRefused() }, "Dismiss")];
  }
  return waiting.length ? ["saving", `Saving ${reads}…`] : ["saved", "All saved"];
}
