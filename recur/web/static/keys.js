// The keyboard: `/` searches, Escape closes a menu, and the arrows move through the rows of a list.

const DOWN = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };
const ACROSS = { ArrowRight: 1, ArrowLeft: -1 };

const box = (element) => element.getBoundingClientRect();
const stops = (row) => [...row.querySelectorAll("a, button")].filter((stop) => box(stop).width && !stop.closest("[inert]"));

export function onKey(event) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const menu = event.key === "Escape" && document.querySelector("details[open]");
  if (menu) menu.open = false;
  const target = menu ? menu.firstElementChild : targetOf(event.key, event.target);
  if (!target) return;
  event.preventDefault();
  target.focus();
}

function targetOf(key, focused) {
  if (focused.matches("input, select")) return key === "ArrowDown" && focused.id === "search" && firstInView();
  if (key === "/") return document.getElementById("search");
  const row = focused.closest("[data-rows] > *");
  if (!row) return (key === "j" || key === "k") && firstInView();
  if (key in DOWN) return inNextRow(row, focused, DOWN[key]);
  if (!(key in ACROSS)) return null;
  // A lane's marks are in the order of drawing, not of time.
  const [name, ...rest] = stops(row);
  const inOrder = [name, ...rest.sort((a, b) => box(a).left - box(b).left)];
  return inOrder[inOrder.indexOf(focused) + ACROSS[key]];
}

function firstInView() {
  return [...document.querySelectorAll("[data-rows]:not(#troubles)")].flatMap(stops).find((stop) => box(stop).top >= 0);
}

// The stop that is most nearly in line with the focused one.
function inNextRow(row, focused, step) {
  const rows = [...row.parentElement.children].filter((each) => stops(each).length);
  const next = rows[rows.indexOf(row) + step];
  const offset = (stop) => Math.abs(box(stop).left - box(focused).left);
  return next && stops(next).sort((a, b) => offset(a) - offset(b))[0];
}
