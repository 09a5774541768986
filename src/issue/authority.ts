import { createPrivateKey, hash, type KeyObject } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import AcmeClient from 'acme-client/src/client.js';
import pRetry from 'p-retry';
import * as v from 'valibot';
import { refuse } from '../cli/settings.ts';
import { codeOf, messageOf, printable, SolverError } from '../errors/error.ts';
import { createFileOnce, makeDirectory } from '../files/durable.ts';
import { parseCertificates, parseSecret, readParsed } from '../files/read.ts';
import { versionOne } from '../shape/shape.ts';
import { generateKey } from './certificate.ts';
import { readRecord, writeRecord } from './record.ts';
import { CaError, Transport } from './transport.ts';

const LONGEST_PAUSE_MS = 10_000;

const accountShape = v.object({
  version: versionOne,
  url: v.optional(v.string()),
  email: v.optional(v.string()),
  limitedUntil: v.optional(v.number()),
});

export interface Registration {
  email?: string;
  agreeTos?: boolean;
  eabKid?: string;
  eabHmacKeyFile?: string;
}

function parsePrivateKey(pem: string): KeyObject {
  try {
    return createPrivateKey(pem);
  } catch (cause) {
    throw new SolverError('invalid_file', 'is not a PEM private key', { cause });
  }
}

function isPassing(error: Error): boolean {
  if (!(error instanceof CaError))
    return codeOf(error) === 'unreachable' && !/CERT|SIGNATURE/.test(codeOf(error.cause) ?? '');
  const isBrief = (error.retryAfterMs ?? (error.status === 429 ? Infinity : 0)) <= LONGEST_PAUSE_MS;
  return isBrief && (error.status === 429 || error.status >= 500);
}

/** One account at one CA, kept under `OUT/.accounts`. */
export class Authority {
  readonly acme: AcmeClient;
  readonly transport: Transport;
  readonly #recordPath: string;
  readonly #registration: Registration;
  readonly #account: v.InferOutput<typeof accountShape>;

  private constructor(folder: string, directoryUrl: string, transport: Transport, registration: Registration) {
    const { eabKid: kid, eabHmacKeyFile } = registration;
    this.transport = transport;
    this.#registration = registration;
    this.#recordPath = join(folder, 'account.json');
    this.#account = readRecord(this.#recordPath, accountShape) ?? { version: 1 };
    const accountKey = readParsed(join(folder, 'key.pem'), parsePrivateKey);
    this.acme = new AcmeClient({
      directoryUrl,
      accountKey: accountKey.export({ type: 'pkcs8', format: 'pem' }),
      accountUrl: this.#account.url,
      externalAccountBinding:
        kid && eabHmacKeyFile ? { kid, hmacKey: readParsed(eabHmacKeyFile, parseSecret) } : undefined,
    });
    const { http } = this.acme;
    const fetchNonce = http.getNonce.bind(http);
    http.request = (url, method, options) => transport.request(url, method, options?.data);
    http.getNonce = async () => transport.takeNonce() ?? fetchNonce();
    http.maxBadNonceRetries = 30;
    // Parsed once, not for every signature.
    http.accountKey = accountKey;
  }

  static async open(
    out: string,
    directoryUrl: string,
    caFile: string | undefined,
    registration: Registration,
  ): Promise<Authority> {
    const ca = caFile && readParsed(caFile, parseCertificates);
    const folder = join(
      out,
      '.accounts',
      `${new URL(directoryUrl).hostname}-${hash('sha256', directoryUrl).slice(0, 8)}`,
    );
    const keyPath = join(folder, 'key.pem');
    if (!existsSync(keyPath)) {
      await makeDirectory(folder);
      await createFileOnce(keyPath, await generateKey('p256'));
    }
    return new Authority(folder, directoryUrl, new Transport(ca), registration);
  }

  /** Runs one acme-client call, again if the failure looks brief. Each attempt is signed afresh. */
  async call<T>(work: (acme: AcmeClient) => Promise<T>): Promise<T> {
    const attempt = (): Promise<T> =>
      work(this.acme).catch((cause) => {
        throw cause instanceof SolverError
          ? cause
          : new SolverError('ca_refused', `the CA's answer is not usable: ${printable(messageOf(cause))}`, { cause });
      });
    return pRetry(attempt, {
      retries: 3,
      minTimeout: 250,
      async shouldRetry({ error }) {
        if (!isPassing(error)) return false;
        if (error instanceof CaError) await sleep(error.retryAfterMs);
        return true;
      },
    });
  }

  /** Runs `work` as a registered account. A CA that has forgotten the account gets it again. */
  async asAccount<T>(work: () => Promise<T>): Promise<T> {
    await this.#register();
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof CaError && error.is('accountDoesNotExist'))) throw error;
      this.#account.url = undefined;
      this.acme.api.accountUrl = null;
      await this.#register();
      return work();
    }
  }

  /** When an account-wide rate limit ends, if one holds. */
  get limitedUntil(): number | undefined {
    const { limitedUntil = 0 } = this.#account;
    return limitedUntil > Date.now() ? limitedUntil : undefined;
  }

  noteLimit(until: number): Promise<void> {
    return writeRecord(this.#recordPath, Object.assign(this.#account, { limitedUntil: until }));
  }

  async #register(): Promise<void> {
    const { email = this.#account.email, agreeTos, eabKid } = this.#registration;
    if (this.#account.url && email === this.#account.email) return;
    const contact = email ? [`mailto:${email}`] : undefined;
    if (this.#account.url) {
      await this.call((acme) => acme.updateAccount({ contact }));
    } else {
      const { meta } = await this.call((acme) => acme.http.getDirectory());
      if (meta?.termsOfService && !agreeTos)
        refuse(`read the CA's terms at ${printable(meta.termsOfService)}, then add --agree-tos`);
      if (meta?.externalAccountRequired && !eabKid) refuse('this CA needs --eab-kid and --eab-hmac-key-file');
      await this.call((acme) => acme.createAccount({ termsOfServiceAgreed: agreeTos, contact }));
    }
    await writeRecord(this.#recordPath, Object.assign(this.#account, { url: this.acme.getAccountUrl(), email }));
  }
}
