/** A challenge that can be answered. */
export interface Hit {
  /** The body, one character to a byte. */
  keyAuthorization: string;
  /** How many of its fetches this process has logged. */
  loggedFetches: number;
}

export interface Miss {
  /** `store-unavailable` says nothing of the challenge: it may well exist. */
  reason: 'unknown-token' | 'other-host' | 'store-unavailable';
  /** With `other-host`: the domain that the token was pushed for. */
  pushedFor?: string;
}

/** Takes a canonical domain and a well-formed token. Never throws, and never consumes. */
export type Lookup = (domain: string, token: string) => Hit | Miss | Promise<Hit | Miss>;
