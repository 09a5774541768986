import * as v from 'valibot';
import { patternsShape } from '../challenge/shapes.ts';
import { quote, SolverError } from '../errors/error.ts';
import { parseYaml } from '../files/yaml.ts';
import { parseShape, versionOne } from '../shape/shape.ts';

/** Whoever calls the API. */
export interface Caller {
  name: string;
  domains: ReadonlySet<string>;
}

export interface AccessList {
  byKeySha256: Map<string, Caller>;
  /** By Kubernetes user name: `system:serviceaccount:NAMESPACE:NAME`. */
  byServiceAccount: Map<string, Caller>;
}

const sha256 = v.pipe(
  v.string(),
  v.trim(),
  v.toLowerCase(),
  v.regex(/^[\da-f]{64}$/, 'must be 64 hex digits: the SHA-256 of a key'),
);

const clientShape = v.pipe(
  v.strictObject({
    name: v.pipe(v.string(), v.nonEmpty('is empty'), v.maxLength(100, 'is longer than 100 characters')),
    keySha256: v.optional(v.array(sha256), []),
    serviceAccount: v.optional(v.pipe(v.string(), v.regex(/^[a-z\d-]+\/[a-z\d.-]+$/, 'must be NAMESPACE/NAME'))),
    domains: patternsShape,
  }),
  v.check((client) => client.keySha256.length > 0 || !!client.serviceAccount, 'needs keySha256 or serviceAccount'),
);

const accessShape = v.strictObject({ version: versionOne, clients: v.array(clientShape) });

export function parseAccessFile(text: string): AccessList {
  const list: AccessList = { byKeySha256: new Map(), byServiceAccount: new Map() };
  for (const client of parseShape(accessShape, parseYaml(text), 'invalid_file').clients) {
    const caller = { name: client.name, domains: client.domains };
    const grant = (callers: Map<string, Caller>, credential: string): void => {
      const holder = callers.get(credential) ?? caller;
      if (holder !== caller) {
        throw new SolverError(
          'invalid_file',
          `clients ${quote(holder.name)} and ${quote(caller.name)} share a credential`,
        );
      }
      callers.set(credential, caller);
    };
    for (const digest of client.keySha256) grant(list.byKeySha256, digest);
    if (client.serviceAccount)
      grant(list.byServiceAccount, `system:serviceaccount:${client.serviceAccount.replace('/', ':')}`);
  }
  return list;
}
