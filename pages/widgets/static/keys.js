// Keys are bound by their place on the keyboard, so they work on every layout. Each cap shows what
// is printed on that key, where the browser will tell.
import { el } from "./dom.js";

const SYMBOLS = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Equal: "+", Minus: "−" };
const KEYPAD = { NumpadAdd: "Equal", NumpadSubtract: "Minus", NumpadEnter: "Enter" };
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

function typing(event) {
  const [target] = event.composedPath();
  return target.isContentEditable || target.matches?.("textarea, select, input:not([type=range])");
}

// `bindings` returns the present map of key code to action.
export function listen(root, bindings) {
  const onKey = (event) => {
    if (!root.isConnected || typing(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    const [target] = event.composedPath();
    // The link that led here keeps the focus, and must not keep these keys.
    const control = target.matches?.("button, a") && target.pathname !== location.pathname;
    if (control && ["Space", "Enter"].includes(event.code)) return;
    if (target.matches?.("input") && event.code.startsWith("Arrow")) return;
    const action = bindings()[KEYPAD[event.code] ?? event.code.replace("Numpad", "Digit")];
    if (!action) return;
    event.preventDefault();
    event.stopImmediatePropagation(); // Streamlit has keys of its own
    if (!event.repeat) action(event);
  };
  addEventListener("keydown", onKey, true);
}
