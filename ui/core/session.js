/* The agent's settings, and who is signed in. */
import { ApiError, TOKEN_KEY, get, send } from "./api.js";

export const session = {
  /** @type {Api.Settings} */
  settings: {
    HasACLs: false,
    UsesConsul: false,
    Label: { Text: "", BackgroundColor: "", TextColor: "" },
    Consul: { BaseUIURL: "" },
  },
  /** @type {Api.Token | null} */
  token: null,
  /** Why a token that was kept or given in the address is not in use. */
  refusal: "",
};

/** Keeps the token only if the agent knows it. @param {string} secret */
export async function signIn(secret) {
  if (!/^[!-~]+$/.test(secret)) throw new ApiError(403, "That is not a token's secret ID.");
  session.token = await send("GET", "/v1/acl/token/self", { token: secret });
  session.refusal = "";
  session.settings.HasACLs = true; // Its servers have, even if this agent was not told.
  localStorage.setItem(TOKEN_KEY, secret);
}

export function signOut() {
  session.token = null;
  localStorage.removeItem(TOKEN_KEY);
}

/** Takes the one-time token of `muster ui -authenticate` out of the address, and exchanges it. */
async function secretInAddress() {
  const address = new URL(location.href);
  const oneTime = address.searchParams.get("ott");
  if (!oneTime) return null;
  address.searchParams.delete("ott");
  history.replaceState(null, "", address);
  /** @type {{Token: Api.Token}} */
  const answer = await send("POST", "/v1/acl/token/onetime/exchange", { body: { OneTimeSecretID: oneTime } });
  return answer.Token.SecretID;
}

/** A token in the address that is refused leaves the kept one in use. */
async function resume() {
  const given = await secretInAddress().catch((/** @type {ApiError} */ error) => {
    session.refusal = error.message;
    return null;
  });
  const secret = given ?? localStorage.getItem(TOKEN_KEY);
  if (!secret) return;
  await signIn(secret).catch((/** @type {ApiError} */ error) => {
    if (error.isPassing) return;
    session.refusal = error.message;
    signOut();
  });
}

export async function startSession() {
  /** @type {[Api.Settings, void]} */
  const [settings] = await Promise.all([get("/ui/assets/settings.json"), resume()]);
  session.settings = { ...settings, HasACLs: settings.HasACLs || session.token !== null };
}
