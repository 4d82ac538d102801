// Pages work without this. It keeps them fresh, and sends their actions without leaving them.

import { onKey } from "./keys.js";
import { follow, sleep } from "./output.js";
import { update } from "./patch.js";

const REFRESH_MS = 5000;
const REFRESH_TIMEOUT_MS = 8000;
const ACTION_TIMEOUT_MS = 120_000;
const SETTLE_MS = 500; // so long after an action, a press on the same buttons is taken for a bounce

const byId = (id) => document.getElementById(id);
const content = byId("content");
const isLive = content?.hasAttribute("data-refreshes");
let lastAsked = 0; // answers can arrive out of order, so each request has a number
let lastShown = 0;

function cleanAddress(href = location.href) {
  const address = new URL(href);
  const token = new URLSearchParams(address.hash.slice(1)).get("token");
  if (token) address.hash = "";
  for (const name of ["token", "notice"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
  const form = byId("sign-in");
  if (token && form) {
    form.elements.token.value = token;
    form.submit();
  }
}

function warn(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

async function fetchPage(address, timeoutMs, options) {
  let response, text;
  try {
    response = await fetch(address, { ...options, signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch {
    throw new Error("the dashboard does not answer");
  }
  if (response.status === 401) throw new Error("the dashboard was restarted, so open its new link");
  const page = new DOMParser().parseFromString(text, "text/html");
  if (!page.getElementById("content")) throw new Error(`the dashboard answers with status ${response.status}`);
  return { response, page };
}

function show(page, options) {
  byId("held").hidden = !update(content, page.getElementById("content"), options);
  const [notices, notice] = [byId("notices"), page.querySelector("#notices > *")];
  // If a link went from under the pointer, the click would land on a button behind it.
  const isAimedAt = !notice && notices.querySelector("a:hover, a:focus-visible");
  if (notice?.id !== notices.firstElementChild?.id && !isAimedAt) notices.replaceChildren(notice ?? "");
  document.title = page.title;
  warn("stale", "");
  followOutput();
}

function followOutput() {
  const output = document.querySelector("[data-follow]");
  if (output) follow(output).then(() => refresh());
}

async function refresh(options) {
  if (!isLive || document.hidden) return;
  const [number, address] = [++lastAsked, new URL(location)];
  // The server leaves the notice out once it is no longer true.
  const notice = byId("notices").firstElementChild;
  if (notice) address.searchParams.set("notice", notice.dataset.key);
  try {
    const { page } = await fetchPage(address, REFRESH_TIMEOUT_MS);
    if (number < lastShown) return;
    lastShown = number;
    show(page, options);
  } catch (error) {
    if (number > lastShown) warn("stale", `This page is out of date: ${error.message}. It is as of ${content.dataset.asOf}.`);
  }
}

async function onSubmit(event) {
  const [form, group] = [event.target, event.submitter?.closest(".actions")];
  if (!group) return;
  const isBusy = group.hasAttribute("aria-disabled");
  if (form.hasAttribute("data-leaves") && !isBusy) return;
  event.preventDefault();
  if (isBusy) return;
  group.setAttribute("aria-disabled", "true");
  warn("unanswered", "");
  try {
    await send(form, event.submitter);
  } catch (error) {
    warn("unanswered", `It is not known whether that was done: ${error.message}. Check before you try again.`);
  }
  await settle(group);
  refresh();
}

async function settle(group) {
  group.setAttribute("aria-disabled", "true");
  await sleep(SETTLE_MS);
  group.removeAttribute("aria-disabled");
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const { response, page } = await fetchPage(form.action, ACTION_TIMEOUT_MS, { method: "POST", body });
  if (new URL(response.url).pathname !== location.pathname) {
    location.assign(response.url);
    return sleep(ACTION_TIMEOUT_MS); // its buttons stay off until the page is gone
  }
  lastShown = ++lastAsked;
  cleanAddress(response.url);
  const menu = form.closest("details");
  if (menu && !page.querySelector("#notices .refused")) {
    form.reset();
    menu.open = false;
    menu.firstElementChild.focus({ preventScroll: true });
  }
  show(page, { intoMenus: Boolean(menu) });
  const invalid = form.querySelector("[aria-invalid]");
  if (invalid) invalid.focus();
  else if (!isLive) byId("preview").scrollIntoView({ block: "nearest" });
}

// The second half of a double click must not land on whatever the first has put under the pointer.
function onClick(event) {
  if (event.detail > 1 && event.target.closest("button, .toasts")) return event.preventDefault();
  if (event.target.id === "held") {
    event.preventDefault();
    refresh({ holds: false });
  }
  if (event.target.id === "unanswered") warn("unanswered", "");
  if (event.target.hasAttribute("data-dismiss")) {
    event.preventDefault();
    lastShown = ++lastAsked;
    byId("notices").replaceChildren();
  }
}

// A graph may be wider than the page.
function centreOwnStep() {
  const step = document.querySelector("#graph [aria-current]")?.getBoundingClientRect();
  if (step) byId("graph").scrollLeft += step.x + step.width / 2 - innerWidth / 2;
}

function onReturn(event) {
  if (!event.persisted) return;
  for (const form of document.querySelectorAll("form[role=search]")) form.reset();
  for (const group of document.querySelectorAll("[aria-disabled]")) group.removeAttribute("aria-disabled");
  refresh();
}

cleanAddress();
addEventListener("hashchange", () => cleanAddress());
if (content) {
  addEventListener("keydown", onKey);
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  addEventListener("click", onClick);
  addEventListener("submit", onSubmit);
  addEventListener("pageshow", onReturn);
  document.addEventListener("visibilitychange", () => refresh());
  for (const output of document.querySelectorAll("[data-output]")) output.scrollTop = output.scrollHeight;
  centreOwnStep();
  if (byId("applying")) settle(byId("applying")); // a double tap opened this page
  followOutput();
  setInterval(refresh, REFRESH_MS);
}
