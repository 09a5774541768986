// Answers per second. Each server is pinned to one core, and wrk to another.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { challenge, PREFIX } from '../test/support/challenges.ts';
import { wrkPeer } from '../test/support/flood.ts';
import { http } from '../test/support/http.ts';
import { nginxPeer, startNginx } from '../test/support/nginx.ts';
import { debian } from '../test/support/peers.ts';
import { freePort, must, start, tempDir, tempFile, until } from '../test/support/processes.ts';
import { startSolver } from '../test/support/solver.ts';
import { barChart, inTurns, median, table } from './report.ts';

export const peers = [wrkPeer, nginxPeer, debian('caddy')];
const PIN = ['taskset', '-c', '0'];
const BARE = 'bare node:http';

async function startServers(pending) {
  const { token, keyAuthorization } = pending;
  const urls = {};
  for (const [name, count] of [
    ['acme-solver, 1 pending', 1],
    ['acme-solver, 100,000 pending', 100_000],
  ]) {
    const solver = await startSolver([], { under: PIN, keep: 1000 });
    await solver.fill(count - 1);
    await solver.push(pending);
    urls[name] = solver.url;
  }
  const sent = (await http(urls['acme-solver, 1 pending'] + PREFIX + token, { headers: { host: pending.domain } }))
    .headers;
  const ownHeaders = Object.entries(sent).filter(([name]) => !['date', 'connection', 'keep-alive'].includes(name));
  const headers = Object.fromEntries(
    ownHeaders.map(([name, value]) => [name.replace(/\b\w/g, (letter) => letter.toUpperCase()), value]),
  );
  const [barePort, caddyPort, nginxPort] = [await freePort(), await freePort(), await freePort()];

  const bare = `const headers = ${JSON.stringify(Object.entries(headers).flat())};
    require('http').createServer((_, response) => response.writeHead(200, headers).end('${keyAuthorization}')).listen(${barePort}, '127.0.0.1')`;
  start(PIN[0], [...PIN.slice(1), process.execPath, tempFile(bare, 'bare.cjs')]);

  const handle = [
    {
      handler: 'static_response',
      body: keyAuthorization,
      headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, [value]])),
    },
  ];
  const server = {
    listen: [`127.0.0.1:${caddyPort}`],
    automatic_https: { disable: true },
    routes: [{ match: [{ host: [pending.domain], path: [PREFIX + token] }], handle }],
  };
  const caddy = tempFile(JSON.stringify({ admin: { disabled: true }, apps: { http: { servers: { server } } } }));
  start(PIN[0], [...PIN.slice(1), 'caddy', 'run', '--config', caddy], { env: { HOME: tempDir() } });

  const root = tempDir();
  mkdirSync(join(root, PREFIX), { recursive: true });
  writeFileSync(join(root, PREFIX, token), keyAuthorization);
  await startNginx(
    nginxPort,
    `server { listen 127.0.0.1:${nginxPort}; root ${root}; keepalive_requests 1000000; }`,
    PIN,
  );

  for (const [name, port] of [
    [BARE, barePort],
    ['Caddy, from memory', caddyPort],
    ['nginx, from a file', nginxPort],
  ])
    urls[name] = `http://127.0.0.1:${port}`;
  for (const url of Object.values(urls)) {
    await until(
      url,
      async () => (await http(url + PREFIX + token, { headers: { host: pending.domain } })).text === keyAuthorization,
    );
  }
  return urls;
}

export async function run() {
  const pending = challenge();
  const urls = await startServers(pending);
  const groups = {};
  for (const [title, extra] of [
    ['with keep-alive', []],
    ['with a new connection each', ['-H', 'Connection: close']],
  ]) {
    async function rateOf(url) {
      const output = await must('taskset', [
        '-c',
        '1',
        'wrk',
        '-t1',
        '-c64',
        '-d1s',
        '-H',
        `Host: ${pending.domain}`,
        ...extra,
        url + PREFIX + pending.token,
      ]);
      assert.doesNotMatch(output, /Non-2xx/);
      return Number(/Requests\/sec:\s+(\S+)/.exec(output)[1]);
    }
    const contenders = Object.fromEntries(Object.entries(urls).map(([name, url]) => [name, () => rateOf(url)]));
    await inTurns(contenders, 2);
    const samples = await inTurns(contenders, 13);
    // Round by round, since the machine's own speed drifts.
    const ratio = (rates, other) => median(rates.map((rate, round) => rate / samples[other][round]));
    const rows = Object.entries(samples).map(([Server, rates]) => ({
      Server,
      'Answers/s': median(rates),
      '% of bare': 100 * ratio(rates, BARE),
      '× Caddy': ratio(rates, 'Caddy, from memory'),
    }));
    table(`Answers, ${title}`, rows);
    groups[`Answers per second, ${title}`] = rows.map((row) => [row.Server, row['Answers/s']]);
  }
  if (process.env.CHART) writeFileSync(process.env.CHART, barChart(groups));
}
