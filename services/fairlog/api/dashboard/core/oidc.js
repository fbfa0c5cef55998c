// Signing in at the OIDC issuer. The API writes and reads the protocol's messages, and this tab keeps what lies between.
import { get, keepToken, post } from "./api.js";

const FLOW = "fairlog.flow";

export const oidc = { issuer: null, error: null };

export async function findIssuer() {
  oidc.issuer = (await get("sign-in/issuer").catch(() => null))?.issuer;
}

export async function goToIssuer() {
  try {
    const { url, flow } = await post("sign-in/begin", { redirect_uri: location.origin + location.pathname });
    sessionStorage.setItem(FLOW, JSON.stringify({ flow, hash: location.hash }));
    location.assign(url);
  } catch (error) {
    oidc.error = error;
  }
}

/** If the issuer has just sent this tab back, it takes the token and returns to the page that it left. */
export async function comeFromIssuer() {
  if (!new URLSearchParams(location.search).has("state")) return;
  const [answer, begun] = [location.search.slice(1), JSON.parse(sessionStorage.getItem(FLOW))];
  sessionStorage.removeItem(FLOW);
  history.replaceState(null, "", location.pathname + (begun?.hash ?? ""));
  try {
    if (!begun) throw new Error("that sign-in was not begun in this tab, so it was ignored");
    keepToken((await post("sign-in/finish", { ...begun.flow, answer })).token, true);
  } catch (error) {
    oidc.error = error;
  }
}
