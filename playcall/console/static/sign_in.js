import { $, fill } from "./dom.js";
import { call } from "./net.js";

$("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  try {
    await call("POST", "/console/api/sign-in", { credential: $("#credential").value });
    location.reload();
  } catch (error) {
    fill($("[role=alert]"), error.message).hidden = false;
  }
});
