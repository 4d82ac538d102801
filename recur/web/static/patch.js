// Brings a page up to date in place, so that focus, typed text, open menus and the reader's aim survive.

const OWN_ATTRIBUTES = ["open", "aria-disabled", "tabindex"]; // the reader or a script sets these
const root = document.documentElement;
const hasNoPointer = matchMedia("(hover: none)");

// `holds` keeps the order of the rows that someone aims at. Returns whether that put any change off.
// An open menu keeps the version that its reader saw, unless `intoMenus`.
export function update(old, fresh, { holds = true, intoMenus = false } = {}) {
  const options = { held: holds ? aimedLists(old) : [], intoMenus, isBehind: false };
  keepingPlace(old, () => keepingFocus(() => patch(old, fresh, options)));
  return options.isBehind;
}

// A finger can't be seen coming, so on a touch screen every list with buttons counts.
function aimedLists(content) {
  return [...content.querySelectorAll("[data-rows]")].filter(
    (list) => list.matches(":hover, :has(:focus-visible)") || (hasNoPointer.matches && list.querySelector("button")),
  );
}

function patch(old, fresh, options) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-output") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (options.held.includes(old)) patchRows(old, fresh, options);
  else if (!old.open || options.intoMenus) patchChildren(old, fresh, options);
}

function patchChildren(old, fresh, options) {
  const key = (node) => node.id || node.nodeName;
  const alike = Map.groupBy(old.childNodes, key);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = alike.get(key(node))?.shift();
    if (match) patch(match, node, options);
    return match ?? node;
  });
  for (const left of [...alike.values()].flat()) left.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

// Each row is brought up to date where it is. One that has left the list stays, struck out.
function patchRows(old, fresh, options) {
  const order = (list) => Array.from(list.children, (row) => row.id).join();
  options.isBehind ||= order(old) !== order(fresh);
  for (const row of old.children) {
    const match = fresh.children.namedItem(row.id);
    if (match) patch(row, match, options);
    else row.classList.add("gone");
    row.inert = !match;
  }
}

// If the focused element goes, the nearest one around it takes the focus.
function keepingFocus(change) {
  const around = [];
  for (let element = document.activeElement; element !== root; element = element.parentElement) around.push(element);
  change();
  const heir = around.find((element) => element.isConnected && !element.closest("[inert]"));
  if (heir === document.activeElement) return;
  if (heir !== around[0]) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

// What is under the pointer stays there. Failing that, what has the focus does, or most of what is in view.
function keepingPlace(content, change) {
  const top = (element) => element.getBoundingClientRect().top;
  const placed = (selector) => Array.from(content.querySelectorAll(selector), (element) => [element, top(element)]);
  const isInView = ([, y]) => y > 0 && y < innerHeight;
  const aimed = [...placed("[data-rows] :focus-visible").filter(isInView), ...placed(":is([data-rows], .actions) :hover")];
  const inView = scrollY > 0 ? placed("[id]").filter(isInView) : [];
  change();
  const moves = (places) => places.filter(([element]) => element.isConnected).map(([element, y]) => top(element) - y);
  const [aimedMove, others] = [moves(aimed).at(-1), moves(inView).sort((a, b) => a - b)];
  const wanted = scrollY + (aimedMove ?? others[others.length >> 1] ?? 0) - (parseFloat(root.style.paddingTop) || 0);
  // A page that can't scroll so far is padded, for as long as someone aims at it.
  const isAimed = aimedMove !== undefined;
  root.style.paddingTop = isAimed && wanted < 0 ? `${-wanted}px` : "";
  root.style.minHeight = isAimed && wanted > 0 ? `${wanted + innerHeight}px` : "";
  if (Math.abs(Math.max(wanted, 0) - scrollY) >= 1) scrollTo(scrollX, wanted);
}
