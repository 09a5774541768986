import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import send from 'undici/lib/api/api-request.js';
import Pool from 'undici/lib/dispatcher/pool.js';
import { refuse, type Values } from '../cli/settings.ts';
import { printable, SolverError } from '../errors/error.ts';
import { parseCertificates, parseSecret, readParsed } from '../files/read.ts';
import { formatAddress } from '../http/address.ts';
import { exchange, jsonObjectOf, retryAfterMs } from '../http/exchange.ts';
import { type kubeSettings, parseNamespace, SERVICE_ACCOUNT_DIRECTORY } from './settings.ts';

const PAGE_SIZE = '500';
const DEFAULT_TIMEOUT_MS = 10_000;
const WRITE_CONNECTIONS = 8;
const MAX_RETRIES = 10;
export const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

export interface KubeObject {
  metadata: {
    name: string;
    namespace?: string;
    uid: string;
    resourceVersion: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    finalizers?: string[];
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
}

export interface CallOptions {
  query?: Record<string, string>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  timeoutMs?: number;
}

export class KubeError extends SolverError {
  readonly status: number;
  readonly retryAfterMs?: number;

  constructor(status: number, message: string, retryAfter?: unknown) {
    super('kubernetes_refused', `the Kubernetes API answered ${status}: ${printable(message)}`);
    this.status = status;
    this.retryAfterMs = retryAfterMs(retryAfter);
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof KubeError ? error.status : undefined;
}

function inClusterUrl(): URL {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = 443 } = process.env;
  if (!host) refuse('this is not a pod: give --kube-url, --kube-token-file, --kube-ca-file and --namespace');
  return new URL(`https://${formatAddress({ host, port: Number(port) })}`);
}

/** The few calls to the Kubernetes API that we need. */
export class KubeClient {
  readonly #values: Values<typeof kubeSettings>;
  readonly #basePath: string;
  // Separate, so that a catch-up never queues behind a large batch.
  readonly #reads: Pool;
  readonly #writes: Pool;

  constructor(values: Values<typeof kubeSettings>) {
    const url = values.kubeUrl ?? inClusterUrl();
    const connect = { ca: readParsed(values.kubeCaFile, parseCertificates), timeout: 2000 };
    readParsed(values.kubeTokenFile, parseSecret);
    this.#values = values;
    this.#basePath = url.pathname.replace(/\/$/, '');
    this.#reads = new Pool(url.origin, { connect, keepAliveTimeout: 30_000 });
    this.#writes = new Pool(url.origin, { connect, keepAliveTimeout: 30_000, connections: WRITE_CONNECTIONS });
  }

  get namespace(): string {
    return (
      this.#values.namespace ??
      readParsed(`${SERVICE_ACCOUNT_DIRECTORY}/namespace`, (name) => parseNamespace(name.trim()))
    );
  }

  /** Obeys `Retry-After` as far as the deadline allows. Fails with a KubeError, or with `unreachable`. */
  async request<T extends object>(method: string, path: string, options: CallOptions = {}): Promise<T> {
    const deadline = performance.now() + (options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    const pool = method === 'GET' ? this.#reads : this.#writes;
    for (let attempt = 0; ; attempt++) {
      const timeLeft = Math.ceil(deadline - performance.now());
      const reply = await exchange(pool, 'the Kubernetes API', this.#describe(method, path, options), timeLeft);
      const body = jsonObjectOf<T & { message?: string }>(reply);
      if (reply.status < 300 && body) return body;
      const error = new KubeError(reply.status, body?.message ?? reply.text, reply.headers['retry-after']);
      const wait = error.retryAfterMs;
      if (wait === undefined || attempt === MAX_RETRIES || performance.now() + wait >= deadline) throw error;
      await sleep(wait);
    }
  }

  /** Visits every object, a page at a time, and returns the list's resource version. */
  async list<T extends KubeObject>(
    path: string,
    visit: (object: T) => void,
    options: CallOptions = {},
  ): Promise<string> {
    type Page = { items: T[] | null; metadata: { resourceVersion: string; continue?: string } };
    for (let next = ''; ; ) {
      const query = { ...options.query, limit: PAGE_SIZE, continue: next };
      const { items, metadata } = await this.request<Page>('GET', path, { ...options, query });
      for (const item of items ?? []) visit(item);
      if (!metadata.continue) return metadata.resourceVersion;
      next = metadata.continue;
    }
  }

  /** Server-side apply: creates the object, or makes our fields exactly these. */
  apply<T extends KubeObject>(path: string, manifest: object): Promise<T> {
    const query = { fieldManager: 'acme-solver', force: 'true' };
    return this.request('PATCH', path, { query, body: manifest, contentType: 'application/apply-patch+yaml' });
  }

  /** A reply that streams until `signal` or the server ends it. */
  stream(path: string, query: Record<string, string>, signal: AbortSignal): Promise<Dispatcher.ResponseData> {
    return send.call(this.#reads, { ...this.#describe('GET', path, { query }), signal, bodyTimeout: 0 });
  }

  async close(): Promise<void> {
    await Promise.all([this.#reads.destroy(), this.#writes.destroy()]);
  }

  #describe(
    method: string,
    path: string,
    { query, body, contentType, accept }: CallOptions,
  ): Dispatcher.RequestOptions {
    const headers = {
      // Read each time: the kubelet rotates it, and the file is in memory.
      authorization: `Bearer ${readParsed(this.#values.kubeTokenFile, parseSecret)}`,
      accept: accept ?? 'application/json',
      'content-type': contentType ?? 'application/json',
      'user-agent': 'acme-solver',
    };
    return { method, path: this.#basePath + path, query, headers, body: JSON.stringify(body) };
  }
}
