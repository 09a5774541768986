import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import type { Response } from 'acme-client/src/client.js';
import type { Dispatcher } from 'undici';
import connect from 'undici/lib/api/api-connect.js';
import EnvHttpProxyAgent from 'undici/lib/dispatcher/env-http-proxy-agent.js';
import Pool from 'undici/lib/dispatcher/pool.js';
import { version } from '../cli/version.ts';
import { printable, SolverError } from '../errors/error.ts';
import { isLoopback } from '../http/address.ts';
import { exchange, jsonObjectOf, retryAfterMs } from '../http/exchange.ts';

const TIMEOUT_MS = 30_000;
/** Under Let's Encrypt's burst of ten new nonces. */
export const REQUESTS_AT_ONCE = 8;

/** RFC 8555 §6.7. */
export interface AcmeProblem {
  type?: string;
  detail?: string;
  identifier?: { value?: string };
  subproblems?: AcmeProblem[];
}

export function describeProblem({ type, detail, subproblems = [] }: AcmeProblem): string {
  const own = printable(`${type?.split(':').at(-1) ?? 'error'}: ${detail ?? 'no reason given'}`, 1000);
  const parts = subproblems
    .slice(0, 10)
    .map((part) => `${printable(part.identifier?.value ?? '')} ${describeProblem(part)}`);
  return [own, ...parts].join('\n  ');
}

export class CaError extends SolverError {
  readonly status: number;
  readonly problem: AcmeProblem;
  readonly retryAfterMs?: number;

  constructor(status: number, problem: AcmeProblem, retryAfter: unknown) {
    super('ca_refused', `the CA answered ${status}, ${describeProblem(problem)}`);
    this.status = status;
    this.problem = problem;
    this.retryAfterMs = retryAfterMs(retryAfter);
  }

  is(type: string): boolean {
    return this.problem.type === `urn:ietf:params:acme:error:${type}`;
  }
}

/**
 * Carries acme-client's requests. Its own transport has no deadline, sleeps without limit on Retry-After, hides the
 * status and type of an error, and asks for a new nonce before every request.
 */
export class Transport {
  readonly #dispatcher: Dispatcher;
  readonly #nonces: string[] = [];
  #quietUntil = 0;

  /** Obeys https_proxy and no_proxy. */
  constructor(ca?: string) {
    const tls = { secureContext: createSecureContext({ ca }) };
    // Uncapped, undici opens a new connection for a request that follows hard on an answer.
    const limits = { connections: REQUESTS_AT_ONCE, maxResponseSize: 4 * 1024 * 1024 };
    // A tunnel needs `connect`, which only undici's index adds to a pool.
    const clientFactory = (proxy: URL, options: object): Dispatcher =>
      Object.assign(new Pool(proxy, options), { connect });
    this.#dispatcher = new EnvHttpProxyAgent({ connect: tls, requestTls: tls, clientFactory, ...limits });
  }

  takeNonce(): string | undefined {
    return this.#nonces.pop();
  }

  /** Fails with a CaError for every error status but badNonce, which acme-client retries by itself. */
  async request(url: string, method: string, data?: unknown): Promise<Response> {
    const { origin, protocol, hostname, pathname, search } = new URL(url);
    if (protocol !== 'https:' && !isLoopback(hostname))
      throw new SolverError('ca_refused', `${printable(url)} is not HTTPS`);
    const headers = { 'user-agent': `acme-solver/${version}`, 'content-type': 'application/jose+json' };
    const request = {
      origin,
      path: pathname + search,
      // A nonce comes by GET too (RFC 8555 §7.2), and undici closes the connection after a HEAD.
      method: method === 'post' ? 'POST' : 'GET',
      headers,
      body: JSON.stringify(data),
    };
    const reply = await exchange(this.#dispatcher, `the CA at ${origin}`, request, TIMEOUT_MS);
    const {
      status,
      headers: { 'replay-nonce': nonce, 'retry-after': retryAfter },
    } = reply;
    const body = jsonObjectOf<AcmeProblem>(reply);
    const error = status >= 300 && new CaError(status, body ?? { detail: reply.text.slice(0, 200) }, retryAfter);
    if (error && !error.is('badNonce')) throw error;
    if (method === 'post' && !error) {
      if (typeof nonce === 'string') this.#nonces.push(nonce);
      this.#quietUntil = Math.max(this.#quietUntil, Date.now() + (retryAfterMs(retryAfter) ?? 0));
    }
    return { status, headers: reply.headers, data: body ?? reply.text };
  }

  /** Waits at least `ms`, and as long as any Retry-After asked. False, at once, if that would pass `deadline`. */
  async pause(ms: number, deadline: number): Promise<boolean> {
    const wait = Math.max(ms, this.#quietUntil - Date.now());
    if (Date.now() + wait > deadline) {
      this.#quietUntil = 0;
      return false;
    }
    await sleep(wait);
    return true;
  }

  close(): Promise<void> {
    return this.#dispatcher.destroy();
  }
}
