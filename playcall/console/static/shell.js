import { $ } from "./dom.js";
import { call } from "./net.js";
import { action } from "./ui.js";

$("#sign-out")?.addEventListener("click", action(async () => {
  await call("POST", "/console/api/sign-out");
  sessionStorage.clear();
  location.assign("/console/");
}));

$(".top [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
