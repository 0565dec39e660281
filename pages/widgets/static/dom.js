// Elements are built from nodes and never from markup, so users' text stays text.
export function el(spec, props = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(props)) {
    if (name.includes("-") || name === "role" || name === "style") node.setAttribute(name, value);
    else node[name] = value;
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

// A click leaves the focus where it was, so that Space or Enter cannot press the button again.
export function button(spec, props, ...children) {
  const onmousedown = (event) => event.preventDefault();
  return el(`button${spec}`, { type: "button", onmousedown, ...props }, ...children);
}

export function press(node, pressed) {
  node.setAttribute("aria-pressed", Boolean(pressed));
}

export function afterPaint(callback) {
  requestAnimationFrame(() => {
    const channel = new MessageChannel();
    channel.port1.onmessage = callback;
    channel.port2.postMessage(null);
  });
}

// A way on from a queue that has run out.
export function homeButton(study, spec = ".primary") {
  return button(spec, { onclick: () => location.assign(`/?study=${study}`) }, "See what to do next");
}

export const clock = (time) => `${Math.floor(time / 60)}:${String(Math.floor(time % 60)).padStart(2, "0")}`;

export const NUMBERS = new Intl.NumberFormat("en");

export function counted(count, noun) {
  return `${NUMBERS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}
