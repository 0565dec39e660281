// Keys are bound by their place on the keyboard, so they work on every layout. Each cap shows what
// is printed on that key, where the browser will tell.
import { button, el } from "./dom.js";

const SYMBOLS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Equal: "+", Minus: "−", Escape: "Esc" };
const KEYPAD = { NumpadAdd: "Equal", NumpadSubtract: "Minus", NumpadEnter: "Enter" };
export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const layout = navigator.keyboard?.getLayoutMap().catch(() => null);

export function cap(code) {
  const node = el("kbd", {}, SYMBOLS[code] ?? code.replace(/^(Key|Digit)/, ""));
  if (!/^(Digit|Arrow)/.test(code)) {
    layout?.then((map) => {
      const printed = map?.get(code);
      if (printed && printed !== "=") node.textContent = printed.toUpperCase();
    });
  }
  return node;
}

// Gives a maker of buttons, each of which shows its key and has that key entered in `keys`.
export function toolsIn(keys) {
  return (code, label, title, action, spec = ".tool") => {
    const node = button(spec, { title, onclick: action }, cap(code), label || el("span.unseen", {}, title));
    keys[code] = (event) => !node.disabled && action(event);
    return node;
  };
}

// An action that goes on while its key is held.
export const repeating = (action) => Object.assign(action, { repeats: true });

// Whether the control that has the focus needs this key for itself.
function taken(event) {
  const [target] = event.composedPath();
  if (target.isContentEditable || target.matches?.("textarea, select, input:not([type=range], [type=checkbox], [type=radio])")) return true;
  if (/^(Arrow|Escape)/.test(event.code)) return target.matches?.("input:not([type=checkbox]), [role=radio], [role=tab], [aria-haspopup], [role=dialog] *, [role=menu] *") && !target.closest(".recap");
  // The link that led here may keep the focus, and must not keep these keys.
  return ["Space", "Enter"].includes(event.code) && target.matches?.("button, a, input, summary, [role=tab]") && target.pathname !== location.pathname;
}

// `bindings` returns the present map of key code to action. A code may have Shift before it.
export function listen(root, bindings) {
  const onKey = (event) => {
    if (!root.isConnected || event.ctrlKey || event.metaKey || event.altKey || taken(event)) return;
    const [keys, code] = [bindings(), KEYPAD[event.code] ?? event.code.replace("Numpad", "Digit")];
    const action = (event.shiftKey && keys[`Shift${code}`]) || keys[code];
    if (!action) return;
    event.preventDefault();
    event.stopImmediatePropagation(); // Streamlit has keys of its own
    if (!event.repeat || action.repeats) action(event);
  };
  addEventListener("keydown", onKey, true);
}
