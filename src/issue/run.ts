import { join } from 'node:path';
import pRetry from 'p-retry';
import { printNote, printResult } from '../cli/output.ts';
import { codeOf, type ErrorCode, SolverError } from '../errors/error.ts';
import { lockDirectory } from '../files/lock.ts';
import { Authority, type Registration } from './authority.ts';
import { Keeper, type Kept } from './keeper.ts';
import type { Plan } from './plan.ts';

const LOCK_WAIT_MS = 15 * 60_000;

/** One certificate in a run. `plan` is what is stored; `overrides` hold for this run alone. */
export interface Job {
  name: string;
  /** Read once the lock is held. Undefined means that there is nothing to keep. */
  plan(): Plan | undefined;
  overrides?: Partial<Plan>;
}

export interface RunValues extends Registration {
  out: string;
  force: boolean;
  json: boolean;
}

type Outcome = { name: string } & (Kept | { status: 'failed' | 'skipped'; code: ErrorCode; error: string });

/** Two cron lines may well fire in the same minute, so the second waits. */
function takeTurn(out: string): Promise<() => Promise<void>> {
  return pRetry(() => lockDirectory(out, 'issue'), {
    retries: Infinity,
    maxRetryTime: LOCK_WAIT_MS,
    minTimeout: 50,
    maxTimeout: 1000,
    randomize: true,
    shouldRetry({ error, attemptNumber }) {
      if (codeOf(error) === 'locked' && attemptNumber === 3) printNote(`${error.message}; waiting for it`);
      return codeOf(error) === 'locked';
    },
  });
}

function describe(outcome: Outcome): string[] {
  if ('error' in outcome) return outcome.status === 'skipped' ? [`${outcome.name}: skipped, ${outcome.error}`] : [];
  const { name, status, notAfter, renewAt, fullchain, privkey } = outcome;
  if (status === 'not-due') return [`${name}: not due until ${renewAt}; valid until ${notAfter}`];
  return [`${name}: issued; valid until ${notAfter}`, `  ${fullchain}`, `  ${privkey}`];
}

/** Sees to each certificate in turn. One failure stops no other; an account's rate limit ends that account's work. */
export async function runJobs(jobs: Job[], values: RunValues): Promise<number> {
  const unlock = await takeTurn(values.out);
  const authorities = new Map<string, Authority>();
  const limited = new Set<string>();
  const outcomes: Outcome[] = [];

  async function runJob({ name, plan: load, overrides = {} }: Job): Promise<Outcome | undefined> {
    const plan = load();
    if (!plan) return undefined;
    const account = `${plan.directory} ${plan.directoryCaFile}`;
    if (limited.has(account))
      return { name, status: 'skipped', code: 'rate_limited', error: 'the account is rate limited' };
    const registration = { ...values, agreeTos: plan.agreeTos };
    const authority =
      authorities.get(account) ??
      (await Authority.open(values.out, plan.directory, plan.directoryCaFile, registration));
    authorities.set(account, authority);
    try {
      return { name, ...(await new Keeper(join(values.out, name), plan, overrides, authority).keep(values.force)) };
    } catch (error) {
      if (codeOf(error) === 'rate_limited') limited.add(account);
      throw error;
    }
  }

  try {
    for (const job of jobs) {
      const outcome = await runJob(job).catch((error): Outcome => {
        const known = error instanceof SolverError;
        printNote(`acme-solver: ${job.name}: ${known ? error.message : error.stack}`);
        return { name: job.name, status: 'failed', code: known ? error.code : 'internal', error: error.message };
      });
      if (outcome) outcomes.push(outcome);
    }
  } finally {
    await Promise.all([...authorities.values()].map(({ transport }) => transport.close()));
    await unlock();
  }
  printResult(values.json, { certificates: outcomes }, outcomes.flatMap(describe));
  const codes = outcomes.flatMap((outcome) => ('code' in outcome ? [outcome.code] : []));
  return codes.length === 0 ? 0 : jobs.length === 1 && codes[0] === 'usage' ? 2 : 1;
}
