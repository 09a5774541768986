export function percentile(samples, share) {
  return samples.toSorted((a, b) => a - b)[Math.min(samples.length - 1, Math.floor(share * samples.length))];
}

export const median = (samples) => percentile(samples, 0.5);

/** Milliseconds. */
export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** Measures each contender in turn, `rounds` times over, so that a slow spell hits them all. Gives their samples. */
export async function inTurns(contenders, rounds) {
  const samples = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(contenders)) samples[name].push(await measure());
  }
  return samples;
}

export const mediansOf = async (contenders, rounds) =>
  Object.fromEntries(
    Object.entries(await inTurns(contenders, rounds)).map(([name, samples]) => [name, median(samples)]),
  );

const format = (cell) => (typeof cell === 'number' ? cell.toLocaleString('en', { maximumSignificantDigits: 3 }) : cell);

/** Prints rows of like objects as a Markdown table. */
export function table(title, rows) {
  const line = (cells) => `| ${cells.map(format).join(' | ')} |`;
  const columns = Object.keys(rows[0]);
  console.log(
    [
      `\n${title}\n`,
      line(columns),
      `|${'---|'.repeat(columns.length)}`,
      ...rows.map((row) => line(Object.values(row))),
    ].join('\n'),
  );
}
