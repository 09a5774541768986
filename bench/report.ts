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

/** An SVG of `{title: [[label, value], …]}`. Each group has its own scale, and our bars are the dark ones. */
export function barChart(groups) {
  let y = 0;
  const shapes = Object.entries(groups).flatMap(([title, bars]) => {
    const most = Math.max(...bars.map(([, value]) => value));
    y += 36;
    const heading = `<text x="10" y="${y - 10}" font-weight="bold">${title}</text>`;
    const rows = bars.map(([label, value]) => {
      const width = Math.round((400 * value) / most);
      const bar = `<rect x="220" y="${y}" width="${width}" height="18" fill="${label.startsWith('acme') ? '#0b5cad' : '#adb5bd'}"/>`;
      y += 24;
      return `<text x="10" y="${y - 10}">${label}</text>${bar}<text x="${226 + width}" y="${y - 10}">${format(value)}</text>`;
    });
    return [heading, ...rows];
  });
  const frame = `<svg xmlns="http://www.w3.org/2000/svg" width="690" height="${y + 10}" font-family="sans-serif" font-size="13">`;
  return [frame, '<rect width="100%" height="100%" fill="white"/>', ...shapes, '</svg>\n'].join('\n');
}
