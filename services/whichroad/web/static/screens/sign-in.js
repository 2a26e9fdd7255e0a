// Asking for the operator's token.

/** @import { Source } from "../types.js" */
import { apiSource } from "../sources/api.js";
import { askOtherTabs, keepToken, session, token } from "../sources/token.js";
import { h, render } from "../ui/dom.js";
import { field, messageOf } from "../ui/parts.js";

const WRONG_TOKEN = "That is not the operator's token.";
const CHANGED_TOKEN = "The server no longer takes your token. It may have been changed; sign in again.";

/** A link may carry the token after its #, which is never sent to a server. It is not left in the history. */
function takeLinkedToken() {
  if (!location.hash.startsWith("#token=")) return null;
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  history.replaceState(null, "", location.pathname);
  return linked;
}

/** Ends once the server has taken a token. @returns {Promise<Source>} */
export async function signIn() {
  /** @type {PromiseWithResolvers<Source>} */
  const { promise, resolve } = Promise.withResolvers();
  const main = document.body.appendChild(h("main.sign-in"));
  const entry = /** @type {HTMLInputElement} */ (
    h("input", { type: "password", autocomplete: "current-password", required: true })
  );
  const problem = h("p.problem", { role: "alert" });
  const form = h(
    "form.card",
    { onsubmit: (event) => (event.preventDefault(), attempt(entry.value)) },
    h("h1", "Sign in to whichroad"),
    field("Operator's token", entry),
    problem,
    h("button.primary", "Sign in"),
    h(
      "p.muted",
      "On the server, ",
      h("code", "whichroad token"),
      " prints it. If ",
      h("code", "WHICHROAD_TOKEN"),
      " is set there, it is that.",
    ),
  );

  /** @param {string} [message] */
  function ask(message) {
    if (!form.isConnected) main.append(form);
    render(problem, message);
    entry.focus();
    entry.select();
  }

  /** @param {string} given */
  async function attempt(given, refusal = WRONG_TOKEN) {
    // A header cannot carry anything else, and the browser's own error would blame the network.
    if (!/^[ -~]+$/.test(given.trim())) return ask(WRONG_TOKEN);
    keepToken(given.trim());
    await apiSource().then(resolve, (error) => ask(token() ? messageOf(error) : refusal));
  }

  function followLink() {
    const linked = takeLinkedToken();
    if (linked) attempt(linked);
    return Boolean(linked);
  }

  addEventListener("hashchange", followLink);
  session.addEventListener("found", () => attempt(token() ?? "", CHANGED_TOKEN));
  const wasRefused = sessionStorage.getItem("refused");
  sessionStorage.removeItem("refused");
  if (!followLink()) {
    if (token()) attempt(token() ?? "", CHANGED_TOKEN);
    else if (wasRefused) ask(CHANGED_TOKEN);
    else askOtherTabs().then(() => token() || ask());
  }
  return promise.finally(() => main.remove());
}
