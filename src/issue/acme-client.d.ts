// acme-client's parts, imported one by one: its index also loads node-forge, which is large and unused.
// `http` and `api` are not in its published types, which is why its version is pinned.
declare module 'acme-client/src/client.js' {
  import { Client } from 'acme-client';

  export interface Response {
    status: number;
    headers: Record<string, string | string[] | undefined>;
    data: unknown;
  }

  export default class extends Client {
    http: {
      accountKey: Buffer | import('node:crypto').KeyObject;
      maxBadNonceRetries: number;
      request(url: string, method: string, options?: { data?: unknown }): Promise<Response>;
      getNonce(): Promise<string>;
      getDirectory(): Promise<{
        renewalInfo?: string;
        meta?: { termsOfService?: string; externalAccountRequired?: boolean; profiles?: object };
      }>;
    };
    api: { accountUrl: string | null };
  }
}

declare module 'acme-client/src/crypto/index.js' {
  import type { CryptoInterface } from 'acme-client';

  const crypto: CryptoInterface;
  export default crypto;
}
