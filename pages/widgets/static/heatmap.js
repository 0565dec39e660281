// A table of shaded cells. Where they open their cases, it has one tab stop, and arrow keys.
import { el } from "./dom.js";
import { ARROWS } from "./keys.js";

// Beyond this many columns a cell has room for its figure alone.
const ROOMY = 9;

export function create(_, tell) {
  const root = el(".heatmap");
  let [shown, grid] = [null, []];

  function rest(node) {
    for (const other of root.querySelectorAll("[tabindex='0']")) other.tabIndex = -1;
    node.tabIndex = 0;
  }

  function open(node, place) {
    // A closing dialog gives the focus back to the widget's host, which cannot hold it.
    root.getRootNode().host.focus = () => node.focus({ preventScroll: true });
    tell(place);
  }

  function walk(event, row, column) {
    const [right, down] = ARROWS[event.key] ?? [];
    if (right === undefined) return;
    event.preventDefault();
    do [row, column] = [row + down, column + right];
    while (grid[row]?.[column] === null);
    grid[row]?.[column]?.focus();
  }

  function update(data) {
    if (shown === (shown = JSON.stringify(data))) return;
    const { title, rows, columns, cells, colours, opens } = data;
    const roomy = columns.length <= ROOMY;
    const heading = (scope) => (name) =>
      el("th", { scope, title: name }, el("span", {}, Object.hasOwn(colours, name) && el("i", { style: `background:${colours[name]}` }), name));
    grid = rows.map(() => columns.map(() => null));
    for (const { row, column, text, detail, shade, about } of cells) {
      const opening = opens && {
        tabIndex: -1,
        onclick: ({ currentTarget }) => open(currentTarget, [row, column]),
        onfocus: ({ target }) => rest(target),
        onkeydown: (event) => walk(event, row, column),
      };
      grid[row][column] = el(opens ? "button.cell" : ".cell", { title: about, style: `--shade:${100 * shade}%`, ...opening },
        el("b", {}, text), roomy && detail && el("span", {}, detail));
    }
    root.replaceChildren(el(roomy ? "table" : "table.tight", { "aria-label": title },
      el("tr", {}, el("td"), columns.map(heading("col"))),
      rows.map((name, row) => el("tr", {}, heading("row")(name), grid[row].map((cell) => el("td", {}, cell))))));
    const first = root.querySelector("button");
    if (first) rest(first);
  }
  return { root, update };
}
