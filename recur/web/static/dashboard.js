// Pages work without this. It keeps them fresh, follows output, and keeps the address bar clean.

const REFRESH_MS = 5000;
const FOLLOW_MS = 700;
const MOST_OUTPUT = 1_000_000;

const content = document.querySelector("[data-refreshes]");
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

function cleanAddress() {
  const address = new URL(location);
  const token = new URLSearchParams(address.hash.slice(1)).get("token");
  if (token) address.hash = "";
  for (const name of ["token", "notice"]) address.searchParams.delete(name);
  history.replaceState(null, "", address);
  const form = document.getElementById("sign-in");
  if (token && form) {
    form.elements.token.value = token;
    form.submit();
  }
}

// Edits the page in place, so that focus, scrolling, typed text and open menus stay as they are.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-output") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  // An open menu keeps the version that its reader saw.
  if (!old.open) patchChildren(old, fresh);
}

function patchChildren(old, fresh) {
  const alike = Map.groupBy(old.childNodes, (node) => node.id || node.nodeName);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = alike.get(node.id || node.nodeName)?.shift();
    if (match) patch(match, node);
    return match ?? node;
  });
  for (const left of [...alike.values()].flat()) left.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

// Rows come and go above the reader, so scroll by as much as most of those in view have moved.
function keepingPlace(change) {
  const top = (element) => element.getBoundingClientRect().top;
  const focused = document.activeElement;
  const inView = [...content.querySelectorAll("[id]")]
    .map((element) => [element, top(element)])
    .filter(([, y]) => scrollY > 0 && y > 0 && y < innerHeight);
  change();
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  const moves = inView.filter(([element]) => element.isConnected).map(([element, y]) => top(element) - y);
  if (moves.length) scrollBy(0, moves.sort((a, b) => a - b)[moves.length >> 1]);
}

async function get(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(30_000) }).catch(() => null);
  if (response?.ok) return response;
  if (!response) throw new Error("the dashboard does not answer");
  if (response.status === 401) throw new Error("the dashboard was restarted, so open its new link");
  throw new Error(`the dashboard answers with status ${response.status}`);
}

async function refresh() {
  const warning = document.getElementById("stale");
  try {
    const page = new DOMParser().parseFromString(await (await get(location.href)).text(), "text/html");
    keepingPlace(() => patch(content, page.getElementById(content.id)));
    document.title = page.title;
    warning.hidden = true;
    follow();
  } catch (error) {
    warning.textContent = `This page is out of date: ${error.message}.`;
    warning.hidden = false;
  }
}

async function follow() {
  const output = document.querySelector("[data-follow]");
  if (!output) return;
  const address = output.dataset.follow;
  delete output.dataset.follow;
  output.scrollTop = output.scrollHeight;
  for (let more = { offset: output.dataset.offset }; !more.ended; ) {
    await sleep(FOLLOW_MS);
    if (document.hidden) continue;
    try {
      more = await (await get(`${address}&offset=${more.offset}`)).json();
    } catch {
      continue; // the next refresh says why
    }
    if (more.text) append(output, (more.clipped ? "\n[…]\n" : "") + more.text);
  }
  await refresh();
}

function append(output, text) {
  const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
  output.append(text);
  while (output.textContent.length > MOST_OUTPUT) output.firstChild.remove();
  if (atEnd) output.scrollTop = output.scrollHeight;
}

function refreshIfSeen() {
  if (!document.hidden && getSelection().type !== "Range") refresh();
}

function onKey(event) {
  const search = document.getElementById("search");
  if (event.key === "/" && search && !event.target.matches("input")) {
    event.preventDefault();
    search.focus();
  }
  const menu = event.key === "Escape" && document.querySelector("details[open]");
  if (menu) {
    menu.open = false;
    menu.firstElementChild.focus();
  }
}

cleanAddress();
addEventListener("hashchange", cleanAddress);
addEventListener("keydown", onKey);
for (const output of document.querySelectorAll("[data-output]")) output.scrollTop = output.scrollHeight;
if (content) {
  follow();
  setInterval(refreshIfSeen, REFRESH_MS);
  document.addEventListener("visibilitychange", refreshIfSeen);
}
