// The operator's token. Open tabs share it, and it is gone when the last one closes.

const ANSWER_MS = 250;
const tabs = new BroadcastChannel(`whichroad ${location.pathname}`);

/** Fires "found" when another tab hands the token over, and "refused" or "signed-out" when it is forgotten. */
export const session = new EventTarget();

export const token = () => sessionStorage.getItem("token");

/** @param {string} given */
export const keepToken = (given) => sessionStorage.setItem("token", given);

/** @param {"refused" | "signed-out"} why */
export function forgetToken(why) {
  if (!token()) return;
  sessionStorage.removeItem("token");
  session.dispatchEvent(new Event(why));
}

export function signOutEverywhere() {
  tabs.postMessage({ signOut: true });
  forgetToken("signed-out");
}

/** Waits only a moment, though a busy tab's answer still counts later. */
export function askOtherTabs() {
  tabs.postMessage({ ask: true });
  return new Promise((wake) => setTimeout(wake, ANSWER_MS));
}

tabs.onmessage = ({ data }) => {
  if (data.signOut) forgetToken("signed-out");
  else if (data.ask && token()) tabs.postMessage({ token: token() });
  else if (data.token && !token()) {
    keepToken(data.token);
    session.dispatchEvent(new Event("found"));
  }
};
