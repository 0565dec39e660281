// What the Label page says when it has no case to show.
import { describe } from "./api.js";
import { button, counted, el, homeButton } from "./dom.js";

const ENDINGS = {
  finished: ["You have read all your cases", "Thank you. New cases will appear here when they are imported."],
  "held by others": ["Other readers hold the remaining cases", "If they leave one unread, it comes to you here within minutes."],
  "more later": ["That is all for today", "A few more cases will be ready for you tomorrow."],
  closed: ["Reading is closed", "An admin has closed this study."],
};
const NONE = ["There are no cases for you", "None has been imported yet, or other readers have read them all."];

export function ending(hand, study) {
  const { outlook, failure, progress } = hand;
  if (failure) return el(".ending", {}, el("h2", {}, "No more cases can be fetched"), el("p", {}, `${describe(failure)} This page keeps trying.`));
  if (!ENDINGS[outlook]) return el("p.quiet", {}, "Fetching your cases…");
  const skipped = progress?.skipped;
  const [title, words] = outlook === "finished" && progress && !progress.answered && !skipped ? NONE : ENDINGS[outlook];
  return el(".ending", {}, el("h2", {}, title), el("p", {}, words),
    el(".tools", {},
      skipped > 0 && button(".primary", { onclick: () => hand.retrySkipped() }, `Look again at ${counted(skipped, "skipped case")}`),
      homeButton(study, skipped ? "" : ".primary")));
}
