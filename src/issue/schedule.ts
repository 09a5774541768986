import { hash } from 'node:crypto';
import { SolverError } from '../errors/error.ts';
import { retryAfterMs } from '../http/exchange.ts';
import type { Authority } from './authority.ts';
import type { Certificate } from './certificate.ts';
import type { Origin } from './folder.ts';
import type { Plan, Renewal } from './plan.ts';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

/** Why the certificate is not what the plan asks for, if it is not. */
export function mismatchOf(plan: Plan, certificate: Certificate, origin?: Origin): string | undefined {
  const { names, keyType } = certificate;
  if (names.size !== plan.names.length || !plan.names.every((name) => names.has(name))) return 'its names changed';
  if (keyType !== plan.keyType) return 'its key type changed';
  if (origin?.directory !== plan.directory) return 'it is from another CA';
  return origin.profile === plan.profile ? undefined : 'its profile changed';
}

/** With a third of its life left, or half if that life is under ten days. */
export function renewalByLifetime({ notBefore, notAfter }: Certificate): number {
  const lifetime = notAfter - notBefore;
  return notAfter - lifetime / (lifetime < 10 * DAY ? 2 : 3);
}

/** Asks the CA when to renew (RFC 9773). Undefined if it does not offer that. */
export async function askAdvice(authority: Authority, certificate: Certificate): Promise<Renewal['advice']> {
  const { ariId, notBefore, notAfter } = certificate;
  const { renewalInfo } = await authority.call((acme) => acme.http.getDirectory());
  if (!renewalInfo || !ariId) return undefined;
  const { data, headers } = await authority.call((acme) =>
    acme.http.request(`${renewalInfo.replace(/\/$/, '')}/${ariId}`, 'get'),
  );
  const window = (data as { suggestedWindow?: { start: string; end: string } }).suggestedWindow;
  const [start, end] = [Date.parse(window?.start ?? ''), Date.parse(window?.end ?? '')];
  if (!(start < end)) throw new SolverError('ca_refused', 'the renewal window is not valid');
  // Spread like a random point, but the same on every run: drawing again each time would favour the start.
  const point = start + (end - start) * (hash('sha256', ariId, 'buffer').readUInt32BE() / 2 ** 32);
  const wait = Math.min(DAY, Math.max(MINUTE, retryAfterMs(headers['retry-after']) ?? 6 * HOUR));
  return {
    ariId,
    renewAt: Math.round(Math.min(point, notAfter - (notAfter - notBefore) / 10)),
    askAgainAt: Date.now() + wait,
  };
}

/** 5 minutes, doubling to 6 hours: under Let's Encrypt's five failures an hour, and soon enough for a 6-day certificate. */
export function backOffMs(failures: number): number {
  return Math.min(6 * HOUR, 5 * MINUTE * 2 ** (failures - 1));
}
