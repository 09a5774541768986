// From push to answerable, on each store, beside a bare write to the same engine.
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { SolverClient } from '../src/client/index.ts';
import { challenges } from '../test/support/challenges.ts';
import { kubernetesEngine, redisEngine } from '../test/support/engines.ts';
import { inParallel, stopAll, tempDir } from '../test/support/processes.ts';
import { KEY, startSolver } from '../test/support/solver.ts';
import { inTurns, median, percentile, table, timed } from './report.ts';

export const peers = [...redisEngine.peers, ...kubernetesEngine.peers];
const value = () => JSON.stringify(challenges(1));

const stores = {
  memory: async () => ({ flags: ['--store', 'memory'], count: 1 }),
  async file() {
    const file = await open(join(tempDir(), 'bare'), 'a');
    return {
      flags: [],
      count: 1,
      bareWrite: () => file.write(value()).then(() => file.datasync()),
      close: () => file.close(),
    };
  },
  async redis() {
    const engine = await redisEngine.start();
    const redis = new Redis(engine.redis.url);
    return {
      flags: (await engine.newStore()).flags(),
      count: 3,
      bareWrite: () => redis.set('bare', value()),
      close: () => redis.disconnect(),
    };
  },
  async kubernetes() {
    const { plane, newStore } = await kubernetesEngine.start();
    const path = '/api/v1/namespaces/acme/configmaps';
    await plane.api('POST', path, { metadata: { name: 'bare' } });
    return {
      flags: (await newStore()).flags(),
      count: 3,
      bareWrite: () => plane.api('PATCH', `${path}/bare`, { data: { value: value() } }),
    };
  },
};

async function measureStore(Store, rows) {
  const { flags, count, bareWrite, close } = await stores[Store]();
  const replicas = [];
  while (replicas.length < count)
    replicas.push(await startSolver([...flags, '--max-challenges', 100_000], { keep: 1000 }));
  const client = new SolverClient({ solvers: [replicas[0].api], apiKey: KEY });

  async function pushAndFetch(size) {
    const batch = challenges(size);
    let acknowledged;
    const answerable = await timed(async () => {
      acknowledged = await timed(() => client.push(batch));
      await Promise.all(replicas.map((replica) => replica.expectAnswer(batch.at(-1))));
    });
    await client.remove(batch);
    return { acknowledged, answerable };
  }

  await inTurns({ warmUp: () => pushAndFetch(1) }, Store === 'kubernetes' ? 500 : 2000);
  for (const Pending of [0, 10_000]) {
    await replicas[0].fill(Pending);
    const { one, bare } = await inTurns(
      { one: () => pushAndFetch(1), bare: () => (bareWrite ? timed(bareWrite) : 0) },
      300,
    );
    const { hundred } = await inTurns({ hundred: () => pushAndFetch(100) }, Store === 'kubernetes' ? 15 : 200);
    const pushes = Store === 'kubernetes' ? 600 : 5000;
    const pushed = challenges(pushes);
    const elapsed = await timed(() => inParallel(pushes, 32, (index) => client.push(pushed[index])));
    await client.remove(pushed);
    const at = (samples, field, share) =>
      percentile(
        samples.map((sample) => sample[field]),
        share,
      );
    rows.push({
      Store,
      Pending,
      'Bare write': bareWrite ? median(bare) : '',
      '1: ack': at(one, 'acknowledged', 0.5),
      '1: p50': at(one, 'answerable', 0.5),
      '1: p99': at(one, 'answerable', 0.99),
      '100: ack': at(hundred, 'acknowledged', 0.5),
      '100: p50': at(hundred, 'answerable', 0.5),
      '100: p99': at(hundred, 'answerable', 0.99),
      'Pushes/s': (1000 * pushes) / elapsed,
    });
  }
  await Promise.all([client.close(), close?.()]);
  await stopAll();
}

export async function run() {
  const rows = [];
  for (const store of process.env.STORES?.split(',') ?? Object.keys(stores)) await measureStore(store, rows);
  table(
    'Milliseconds from a push of 1 or 100 names to its acknowledgement (median), and to an answer from every replica',
    rows,
  );
}
