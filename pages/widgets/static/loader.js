// Streamlit calls this on every change of data or theme, and may mount the same widget anew after
// a reconnection. A widget is therefore made once for its key, and moved to wherever it is wanted.
const widgets = (window.polypdeskWidgets ??= new Map());

export default function ({ data: { module, key, focus, data }, parentElement, setTriggerValue }) {
  if (!widgets.has(key)) {
    const slot = { tell: null };
    const source = new URL(`/assets/${module}.js`, location.origin).href;
    slot.widget = import(source).then((code) => code.create(data, (message) => slot.tell(message)));
    slot.widget.catch(() => widgets.delete(key));
    widgets.set(key, slot);
  }
  const slot = widgets.get(key);
  slot.tell = (message) => setTriggerValue("message", message);
  slot.widget.then((widget) => {
    const arriving = widget.root.parentNode !== parentElement;
    if (arriving) {
      parentElement.querySelector(".widget")?.remove();
      widget.root.classList.add("widget");
      parentElement.append(widget.root);
      if (focus) Object.assign(widget.root, { tabIndex: -1 }).focus({ preventScroll: true });
    }
    widget.update?.(data, arriving);
  });
}
