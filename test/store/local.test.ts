import assert from 'node:assert/strict';
import { appendFileSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, describe, it } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { challenge, challenges } from '../support/challenges.ts';
import { needs, root } from '../support/peers.ts';
import { cli, inParallel, must, stopAll, tempDir, until } from '../support/processes.ts';
import { listenFlags, startSolver } from '../support/solver.ts';
import { storeContract } from './contract.ts';

after(stopAll);
const journalIn = (directory) => join(directory, 'challenges.journal');

async function refusal(dataDir) {
  const { code, stderr } = await cli(['serve', ...(await listenFlags()).flags, '--data-dir', dataDir], {
    limitMs: 20_000,
  });
  assert.equal(code, 1);
  return stderr;
}

describe('the memory store', () =>
  storeContract(() => ['--store', 'memory'], { defaultLimit: 100_000, durable: false }));

describe('the file store', () => {
  storeContract(() => [], { defaultLimit: 100_000 });

  it('loses no acknowledged push or removal to SIGKILL', async () => {
    const solver = await startSolver(['--log-level', 'error']);
    const [kept, removed] = [[], []];
    for (let round = 0; round < 8; round++) {
      const writers = inParallel(8, 8, async () => {
        try {
          for (;;) {
            // The large batches bring on compactions, so that kills land in those too.
            const [keep, ...rest] = await solver.push(challenges(round % 2 ? 2 : 400));
            kept.push(keep);
            await solver.remove(rest);
            removed.push(rest.at(-1));
          }
        } catch (error) {
          assert.match(error.code, /^E(CONN|PIPE)/);
        }
      });
      await sleep(round === 4 ? 2100 : 100 + 37 * round);
      await solver.stop();
      await writers;
      await solver.start();
      await inParallel(kept.length, 8, (index) => solver.expectAnswer(kept[index]));
      await inParallel(removed.length, 8, async (index) => assert.equal(await solver.statusOf(removed[index]), 404));
    }
    assert.ok(removed.length > 100);
    assert.equal(readdirSync(solver.dataDir).length, 2, 'only the journal and one lock are left');
  });

  it('compacts, and goes on writing', async () => {
    const solver = await startSolver();
    const [kept, churn] = [await solver.push(challenge()), challenges(1000)];
    for (let count = 0; count < 12; count++) await solver.push(churn);
    await solver.remove(churn);
    await until('compaction', () => statSync(journalIn(solver.dataDir)).size < 1_300_000);
    const later = await solver.push(challenge());
    await solver.stop();
    await solver.start();
    for (const each of [kept, later]) await solver.expectAnswer(each);
    assert.equal(await solver.metric('challenges_pending'), 2);
  });

  it('opens format 1, with a torn tail, and appends after it', async () => {
    const dataDir = tempDir();
    const stored = challenge('shop.example', 't'.repeat(22), 'k'.repeat(43));
    writeFileSync(
      journalIn(dataDir),
      `acme-solver journal 1\ne4007e0c [["shop.example","${stored.keyAuthorization}",4000000000000]]\n`,
    );
    appendFileSync(journalIn(dataDir), `0badf00d [["torn.example","${'x'.repeat(900)}`);
    const solver = await startSolver([], { dataDir });
    const later = await solver.push(challenge());
    await solver.stop();
    await solver.start();
    for (const each of [stored, later]) await solver.expectAnswer(each);
  });

  it('refuses a newer format or a damaged line, and leaves the file alone', async () => {
    for (const [content, message] of [
      ['acme-solver journal 2\nanything', /newer format \(2\)/],
      ['acme-solver journal 1\n00000000 [1]\n00000000 [2]\n', /line 2 is damaged/],
    ]) {
      const dataDir = tempDir();
      writeFileSync(journalIn(dataDir), content);
      assert.match(await refusal(dataDir), message);
      assert.deepEqual([readdirSync(dataDir).length, readFileSync(journalIn(dataDir), 'utf8')], [1, content]);
    }
  });

  it('refuses a second process, also under a long path', async () => {
    const solver = await startSolver([], {
      dataDir: join(tempDir(), process.platform === 'linux' ? 'd'.repeat(150) : 'd'),
    });
    assert.match(await refusal(solver.dataDir), /in use by another acme-solver process/);
    await solver.expectAnswer(await solver.push(challenge()));
  });
});

describe('the file store on a bad disk', needs(root), () => {
  async function mounted(test, options) {
    const directory = tempDir();
    await must('mount', ['-t', 'tmpfs', '-o', options, 'tmpfs', directory]);
    test.after(() => must('umount', ['--lazy', directory]));
    return directory;
  }

  it('names a read-only directory', async (test) =>
    assert.match(await refusal(await mounted(test, 'ro')), /it is read-only/));

  it('names a full disk, goes on answering, and recovers', async (test) => {
    const dataDir = await mounted(test, 'size=256k');
    const ballast = join(dataDir, 'ballast');
    writeFileSync(ballast, Buffer.alloc(256 * 1024));
    assert.match(await refusal(dataDir), /disk is full/);
    writeFileSync(ballast, Buffer.alloc(200 * 1024));

    const solver = await startSolver([], { dataDir });
    const [kept, refused] = [await solver.push(challenge()), challenges(1000)];
    const { status, json } = await solver.tryPush(refused);
    assert.equal(status, 507);
    assert.match(json.detail, /disk is full/);
    assert.equal(await solver.metric('store_up'), 0);
    rmSync(ballast);
    const later = await solver.push(challenge());
    await solver.stop();
    await solver.start();
    for (const each of [kept, later]) await solver.expectAnswer(each);
    assert.equal(await solver.statusOf(refused[0]), 404);
  });
});
