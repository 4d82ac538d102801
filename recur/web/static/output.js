// Follows the output of a running attempt.

const FOLLOW_MS = 700;
const MOST_CHARACTERS = 1_000_000;

export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

// Resolves once the attempt has ended, or has left the page.
export async function follow(output) {
  const address = output.dataset.follow;
  delete output.dataset.follow;
  output.scrollTop = output.scrollHeight;
  for (let more = { offset: output.dataset.offset }; !more.ended && output.isConnected; ) {
    await sleep(FOLLOW_MS);
    if (document.hidden) continue;
    try {
      const response = await fetch(`${address}&offset=${more.offset}`, { signal: AbortSignal.timeout(10_000) });
      more = await response.json();
    } catch {
      continue; // the next refresh says why
    }
    show(output, more);
  }
}

function show(output, { text, last_line, clipped, ended }) {
  const atEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
  const lastLine = output.lastElementChild;
  if (text) lastLine.before((clipped ? "[…]\n" : "") + text);
  if (lastLine.textContent !== last_line) lastLine.textContent = last_line;
  if (ended) lastLine.remove();
  while (output.textContent.length > MOST_CHARACTERS) output.firstChild.remove();
  if (atEnd) output.scrollTop = output.scrollHeight;
}
