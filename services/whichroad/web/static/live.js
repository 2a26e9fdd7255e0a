// Starts the page on a server: signs in, and says when the server is in trouble.

import { startApp } from "./app.js";
import { addScreen } from "./screens/add.js";
import { historyScreen } from "./screens/history.js";
import { signIn } from "./screens/sign-in.js";
import { connection } from "./sources/http.js";
import { session, signOutEverywhere } from "./sources/token.js";
import { h, render } from "./ui/dom.js";

const source = await signIn();

// Reloading leaves nothing of the fleet in the page, and keeps the address for afterwards.
session.addEventListener("signed-out", () => location.reload());
session.addEventListener("refused", () => {
  sessionStorage.setItem("refused", "yes");
  location.reload();
});

const banner = h("div.banner", { role: "alert" });
connection.addEventListener("change", () =>
  render(
    banner,
    connection.trouble && `${connection.trouble} Showing what was last known, and trying again.`,
  ),
);

startApp(source, { screens: { add: addScreen, history: historyScreen }, banner, signOut: signOutEverywhere });
