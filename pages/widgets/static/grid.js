// Case thumbnails. A click opens a case or, while picking, adds it to the pick.
import { counted, el, press } from "./dom.js";

export function create(_, tell) {
  const root = el(".grid");
  let [shown, state] = [null, null];
  // The pick that the server has yet to send back. Until it does, what it sends is out of date.
  let told = null;

  function tile({ code, name, label, source, status, frame, frames }) {
    const onclick = (event) => {
      if (!state.picking) return tell({ open: code });
      if (!state.picked.delete(code)) state.picked.add(code);
      press(event.currentTarget, state.picked.has(code));
      told = String([...state.picked]);
      tell({ picked: [...state.picked] });
    };
    const verdict = label ? `${label} · ${source}` : source === "conflict" ? "conflict, to review" : "no label";
    const node = el("button.card", { onclick, title: name, style: `--class:${state.colours[label] ?? "transparent"}` },
      frame ? el("img", { src: `/api/frames/${frame}/thumbnail`, alt: "" }) : el(".blank"),
      (frames > 1 || status !== "active") && el("span.badge", {}, status === "active" ? counted(frames, "frame") : status),
      el("b", {}, name), el("span.quiet", {}, verdict));
    node.dataset.code = code;
    return node;
  }

  function update(data, arriving) {
    if (arriving || !data.picking || told === String(data.picked)) told = null;
    state = { ...data, picked: told === null ? new Set(data.picking ? data.picked : []) : state.picked };
    if (shown !== (shown = JSON.stringify(data.tiles))) root.replaceChildren(...data.tiles.map(tile));
    for (const node of root.children) node.ariaPressed = data.picking ? state.picked.has(node.dataset.code) : null;
  }
  return { root, update };
}
