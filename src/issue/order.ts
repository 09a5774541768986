import { isIP } from 'node:net';
import type { Authorization, Order } from 'acme-client';
import acmeCrypto from 'acme-client/src/crypto/index.js';
import pLimit from 'p-limit';
import type { ChallengeId } from '../challenge/challenge.ts';
import { checkDomains, describeFinding } from '../check/check.ts';
import type { SolverClient } from '../client/client.ts';
import { messageOf, printable, quote, SolverError } from '../errors/error.ts';
import type { Authority } from './authority.ts';
import { generateKey, inspectPair, type Pair } from './certificate.ts';
import type { Plan } from './plan.ts';
import { type AcmeProblem, CaError, describeProblem, REQUESTS_AT_ONCE } from './transport.ts';

const FIRST_POLL_MS = 20;
const SLOWEST_POLL_MS = 5000;
const STEP_DEADLINE_MS = 5 * 60_000;
const TTL_SECONDS = 900;
const MAX_DIAGNOSED = 10;

export interface Orderer {
  authority: Authority;
  solvers: SolverClient;
  /** Progress, for a terminal. */
  onStep(name: string, step: string): void;
  onWarning(message: string): void;
}

interface Pending extends ChallengeId {
  keyAuthorization: string;
  challenge: Authorization['challenges'][number];
}

function inTurns<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(REQUESTS_AT_ONCE);
  return limit.map(items, work).finally(limit.clearQueue);
}

async function createOrder(authority: Authority, { names, profile }: Plan, replacedId?: string): Promise<Order> {
  const { renewalInfo, meta } = await authority.call((acme) => acme.http.getDirectory());
  const offered = Object.keys(meta?.profiles ?? {});
  if (profile && !offered.includes(profile)) {
    throw new SolverError(
      'usage',
      `the CA has no profile ${quote(profile)}; it offers ${printable(offered.join(', ')) || 'none'}`,
    );
  }
  const identifiers = names.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }));
  const place = (replaces?: string): Promise<Order> => {
    const request = { identifiers, profile, replaces };
    return authority.asAccount(() => authority.call((acme) => acme.createOrder(request)));
  };
  if (!renewalInfo || !replacedId) return place();
  // `replaces` is a courtesy. It is refused while an earlier attempt is pending, or if the account differs.
  return place(replacedId).catch((error) =>
    error instanceof CaError && error.status < 429 ? place() : Promise.reject(error),
  );
}

async function authorizationsOf(authority: Authority, order: Order): Promise<Authorization[]> {
  const fetchOne = (url: string): Promise<Authorization[]> =>
    authority.call((acme) => acme.getAuthorizations({ ...order, authorizations: [url] }));
  return (await inTurns(order.authorizations, fetchOne)).flat();
}

async function pendingOf({ authority, onStep }: Orderer, order: Order): Promise<Pending[]> {
  const pending: Pending[] = [];
  for (const { identifier, status, challenges } of await authorizationsOf(authority, order)) {
    const challenge = challenges.find(({ type }) => type === 'http-01');
    if (status === 'valid') onStep(identifier.value, 'already valid');
    else if (!challenge)
      throw new SolverError('ca_refused', `the CA offers no HTTP-01 challenge for ${quote(identifier.value)}`);
    else {
      const keyAuthorization = await authority.acme.getChallengeKeyAuthorization(challenge);
      pending.push({ domain: identifier.value, token: challenge.token, keyAuthorization, challenge });
    }
  }
  return pending;
}

/** Polls the order alone, whatever the number of names: soon at first, then ever more slowly. */
async function pollWhile(authority: Authority, order: Order, status: Order['status']): Promise<Order> {
  const deadline = Date.now() + STEP_DEADLINE_MS;
  let latest = order;
  for (let wait = FIRST_POLL_MS; latest.status === status; wait = Math.min(2 * wait, SLOWEST_POLL_MS)) {
    if (!(await authority.transport.pause(wait, deadline))) {
      throw new SolverError('ca_refused', `the CA would keep the order ${status} for over 5 minutes`);
    }
    latest = await authority.call((acme) => acme.getOrder(order));
  }
  return latest;
}

/** The CA's reason for each name that failed, then what `check` sees from here. */
async function explainFailure({ authority, solvers }: Orderer, order: Order, plan: Plan): Promise<SolverError> {
  const failures = (await authorizationsOf(authority, order)).filter(({ status }) => status === 'invalid');
  const reasons = failures.map(({ identifier, challenges }) => {
    const problem: AcmeProblem = challenges.find(({ error }) => error)?.error ?? {};
    return `The CA, on ${printable(identifier.value)}: ${describeProblem(problem)}`;
  });
  if (reasons.length === 0) reasons.push(`The CA: the order is ${order.status}; ${describeProblem(order.error ?? {})}`);
  const names = failures.map(({ identifier }) => identifier.value).filter((name) => plan.names.includes(name));
  const diagnosis = await checkDomains(names.slice(0, MAX_DIAGNOSED), solvers, plan).then(
    (findings) => findings.map((finding) => `Checked from here, ${describeFinding(finding)}`),
    (error) => [`No check from here: ${messageOf(error)}`],
  );
  return new SolverError('validation_failed', ['validation failed', ...reasons, ...diagnosis].join('\n'));
}

/** `meanwhile` runs while the CA fetches, when there is nothing else to do. */
async function validate(orderer: Orderer, order: Order, meanwhile: () => Promise<unknown>): Promise<Order> {
  const { authority, solvers, onStep, onWarning } = orderer;
  const pending = await pendingOf(orderer, order);
  try {
    await solvers.push(pending.map((each) => ({ ...each, ttlSeconds: TTL_SECONDS })));
    await inTurns(pending, async ({ domain, challenge }) => {
      // A reused order may have its challenge under way, and one failure can end the whole order.
      if (challenge.status === 'pending') await authority.call((acme) => acme.completeChallenge(challenge));
      onStep(domain, 'validating');
    });
    const [settled] = await Promise.all([pollWhile(authority, order, 'pending'), meanwhile()]);
    if (settled.status === 'ready') for (const { domain } of pending) onStep(domain, 'valid');
    return settled;
  } catch (error) {
    const latest =
      error instanceof CaError && error.status < 429 && (await authority.call((acme) => acme.getOrder(order)));
    if (latest && latest.status === 'invalid') return latest;
    throw error;
  } finally {
    await solvers.remove(pending).catch((error) => onWarning(`the challenges are left to expire: ${messageOf(error)}`));
  }
}

/** One order from start to certificate (RFC 8555 §7.4). `replacedId` is the ARI id of the one it renews. */
export async function orderCertificate(orderer: Orderer, plan: Plan, replacedId?: string): Promise<Pair> {
  const { authority } = orderer;
  const [created, privkey] = await Promise.all([createOrder(authority, plan, replacedId), generateKey(plan.keyType)]);
  let csr: Buffer | undefined;
  // No common name: CAs refuse an address or a long name there, and some profiles have none.
  const prepareCsr = async (): Promise<Buffer> =>
    (csr ??= (await acmeCrypto.createCsr({ altNames: [...plan.names] }, privkey))[1]);
  const validated = created.status === 'pending' ? await validate(orderer, created, prepareCsr) : created;
  if (validated.status !== 'ready') throw await explainFailure(orderer, validated, plan);

  const request = await prepareCsr();
  const finalized = await authority.call((acme) => acme.finalizeOrder(validated, request));
  const order = await pollWhile(authority, finalized, 'processing');
  if (order.status !== 'valid')
    throw new SolverError('ca_refused', `the CA did not issue: ${describeProblem(order.error ?? {})}`);
  const pair = { fullchain: await authority.call((acme) => acme.getCertificate(order)), privkey };
  const names = inspectPair(pair)?.names;
  if (!plan.names.every((name) => names?.has(name))) {
    throw new SolverError('ca_refused', 'the CA sent a certificate for another key or other names');
  }
  return pair;
}
