// Node accepts one connection per turn of its event loop. Thousands of busy connections make each turn long, and a
// CA's new connection would then wait in the backlog for minutes. So while connections are arriving, each turn
// answers only a few requests: their senders fall quiet, turns get short, and the backlog empties.
// The state is the module's, because all listeners share one loop.

const ANSWERS_PER_ACCEPT = 4;
/** Up to this many cannot make a turn long. */
const FEW_CONNECTIONS = 80;

const waiting: (() => void)[] = [];
let connections = 0;
let isRationing = false;
let hasAccepted = false;

function endTurn(): void {
  const due = waiting.splice(0, hasAccepted ? ANSWERS_PER_ACCEPT : waiting.length);
  isRationing = hasAccepted;
  hasAccepted = false;
  if (isRationing) setImmediate(endTurn);
  for (const answer of due) answer();
}

export function noteClose(): void {
  connections -= 1;
}

export function noteAccept(): void {
  if (++connections <= FEW_CONNECTIONS) return;
  if (!isRationing) setImmediate(endTurn);
  isRationing = hasAccepted = true;
}

/** Runs `answer` now, or in arrival order within the next turns. */
export function inFairTurn(answer: () => void): void {
  if (isRationing) waiting.push(answer);
  else answer();
}
