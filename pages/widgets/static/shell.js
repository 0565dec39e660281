// On every page: the choice of study, the sign-out button, sending reads left from an earlier
// visit, and leaving the screen when the sign-in ends.
import { request, signInAgain } from "./api.js";
import { counted, el } from "./dom.js";
import { outboxOf } from "./outbox.js";

const BEAT_MS = 5000;
const A_YEAR = 365 * 24 * 3600;

export function create({ user, name, simulated, cookie }, tell) {
  const outbox = outboxOf(user);
  let atWork = false;
  for (const type of ["pointerdown", "keydown", "wheel", "polypdesk-busy"]) {
    addEventListener(type, () => (atWork = true), { capture: true, passive: true });
  }

  async function beat() {
    const method = atWork ? "POST" : "GET";
    atWork = false;
    try {
      const me = await (await request(method, "/me")).json();
      if (me.user !== user) location.assign("/");
      outbox.flush();
    } catch (error) {
      if (error.status === 401) signInAgain();
    }
  }

  async function signOut(event) {
    event.preventDefault();
    await outbox.flush();
    const unsent = outbox.waiting.length;
    const question =
      `${counted(unsent, "read")} not saved yet. They will be sent when you next sign in ` +
      "with this browser. Sign out all the same?";
    if (!unsent || confirm(question)) root.submit();
  }

  const picker = el("select", { "aria-label": "Study", title: "Study", onchange: () => tell(picker.value) });
  // Chosen with the mouse, it gives the keys back to the page.
  picker.onpointerdown = () => picker.addEventListener("change", () => picker.blur(), { once: true });
  let listed = null;
  function update({ studies, study }) {
    if (listed !== (listed = JSON.stringify(studies))) picker.replaceChildren(...studies.map(([value, text]) => el("option", { value }, text)));
    Object.assign(picker, { value: study, hidden: !study });
    if (study) document.cookie = `${cookie}=${study}; path=/; max-age=${A_YEAR}; samesite=strict`;
  }

  const root = el(
    "form.shell",
    { method: "post", action: "/signout", onsubmit: signOut },
    simulated && el("span.simulated", { title: "The demo's frames and readers are simulated" }, "Simulated"),
    picker,
    el("span.quiet", { title: name }, name),
    el("button", {}, "Sign out"),
  );
  // The viewer hides Streamlit's connection dialog, but until it is closed the page stays inert.
  new MutationObserver(() => {
    const dialog = document.querySelector("[data-testid=stDialog]");
    if (dialog && !dialog.checkVisibility()) dialog.querySelector("[aria-label=Close]")?.click();
  }).observe(document.body, { childList: true, subtree: true });
  outbox.flush();
  setInterval(beat, BEAT_MS);
  // A hidden tab's timers are slowed down.
  addEventListener("focus", beat);
  return { root, update };
}
