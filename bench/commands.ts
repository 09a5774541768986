// Whole processes from a cold start, and what a full store costs.
import { readFileSync } from 'node:fs';
import { SolverClient } from '../src/client/index.ts';
import { challenge, challenges } from '../test/support/challenges.ts';
import { redisEngine } from '../test/support/engines.ts';
import { heapOf, reportingHeap } from '../test/support/heap.ts';
import { must, program, tempFile } from '../test/support/processes.ts';
import { KEY, startSolver } from '../test/support/solver.ts';
import { median, mediansOf, table, timed } from './report.ts';

export const peers = redisEngine.peers;

async function coldStarts() {
  const solver = await startSolver([], { keep: 1000 });
  const { domain, token, keyAuthorization } = challenge();
  const env = { CERTBOT_DOMAIN: domain, CERTBOT_TOKEN: token, CERTBOT_VALIDATION: keyAuthorization };
  const node =
    (...args) =>
    () =>
      timed(() => must(process.execPath, args, { env }));
  const command = (...args) => node(program, ...args, ...solver.clientFlags);
  const batchOf = (count) => tempFile(JSON.stringify({ challenges: challenges(count) }, null, 2), 'batch.json');
  const times = await mediansOf(
    {
      'node -e 0': node('-e', '0'),
      'api-key': node(program, 'api-key', 'a', '--domain', '*'),
      push: command('push', domain, keyAuthorization),
      list: command('list', '--domain', domain),
      remove: command('remove', domain, token),
      'hook certbot-auth': command('hook', 'certbot-auth'),
      'hook dehydrated': command('hook', 'dehydrated', 'deploy_challenge', domain, token, keyAuthorization),
      check: command('check', domain, '--connect-to', `127.0.0.1:${solver.port}`),
      'push --file, 1,000': command('push', '--file', batchOf(1000)),
      'push --file, 10,000': command('push', '--file', batchOf(10_000)),
    },
    15,
  );
  table(
    'Commands, whole process',
    Object.entries(times).map(([Command, ms]) => ({ Command, ms, '× node -e 0': ms / times['node -e 0'] })),
  );
}

async function fullStores() {
  const redis = await redisEngine.start();
  const rows = [];
  for (const [Store, Pending] of [
    ['file', 100_000],
    ['file', 1_000_000],
    ['redis', 100_000],
    ['redis', 1_000_000],
  ]) {
    const solver = await startSolver(
      [...(Store === 'redis' ? (await redis.newStore()).flags() : []), '--max-challenges', Pending],
      reportingHeap(),
    );
    const empty = await heapOf(solver);
    await solver.fill(Pending);
    const pushed = await heapOf(solver);
    const starts = [];
    while (starts.length < 3) {
      await solver.stop();
      starts.push(await timed(() => solver.start()));
    }
    const resident = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${solver.process.child.pid}/status`, 'utf8'))[1] / 1024;
    const bytes = (Math.max(pushed, await heapOf(solver)) - empty) / Pending;
    const client = new SolverClient({ solvers: [solver.api], apiKey: KEY });
    const listing = Pending > 100_000 ? '' : await timed(() => client.list());
    rows.push({
      Store,
      Pending,
      'Heap bytes each': bytes,
      'Ready, ms': median(starts),
      'Resident, MiB': resident,
      'List all, ms': listing,
    });
    await Promise.all([client.close(), solver.stop()]);
  }
  table('Restart on a full store', rows);
}

export async function run() {
  await coldStarts();
  await fullStores();
}
