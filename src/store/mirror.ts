import type { Challenge, ChallengeId } from '../challenge/challenge.ts';
import type { Hit, Miss } from '../challenge/lookup.ts';
import { type Change, isPut } from './change.ts';

export interface Held extends Challenge, Hit {
  /** The engine lost it, so its absence there is no removal. */
  stranded: boolean;
}

/** A replica's own copy of the store. */
export class Mirror {
  /** A token nearly always has one domain, and a map each would double the memory. */
  readonly #byToken = new Map<string, Held | Map<string, Held>>();
  readonly #onPut: (held: Held) => void;
  #size = 0;
  #nextExpiry = Infinity;

  constructor(onPut: (held: Held) => void = () => {}) {
    this.#onPut = onPut;
  }

  /** Includes what has expired since the last `dropExpired`. */
  get size(): number {
    return this.#size;
  }

  /** The entry, expired or not. */
  get(domain: string, token: string): Held | undefined {
    const slot = this.#byToken.get(token);
    if (slot instanceof Map) return slot.get(domain);
    return slot?.domain === domain ? slot : undefined;
  }

  find(domain: string, token: string): Held | Miss {
    const slot = this.#byToken.get(token);
    const held = slot instanceof Map ? (slot.get(domain) ?? slot.values().next().value) : slot;
    if (!held || held.expiresAt <= Date.now()) return { reason: 'unknown-token' };
    return held.domain === domain ? held : { reason: 'other-host', pushedFor: held.domain };
  }

  apply(changes: Iterable<Change>): void {
    const now = Date.now();
    for (const change of changes) {
      if (isPut(change) && change.expiresAt > now) this.#put(change);
      else this.#remove(change);
    }
  }

  /** Visits every entry, expired or not. */
  visit(visit: (held: Held) => void): void {
    for (const slot of this.#byToken.values()) {
      if (slot instanceof Map) for (const held of slot.values()) visit(held);
      else visit(slot);
    }
  }

  /** Returns how many it dropped. It scans only when something is due. */
  dropExpired(): number {
    const now = Date.now();
    if (now < this.#nextExpiry) return 0;
    const before = this.#size;
    this.#nextExpiry = Infinity;
    this.visit((held) => {
      if (held.expiresAt <= now) this.#remove(held);
      else this.#nextExpiry = Math.min(this.#nextExpiry, held.expiresAt);
    });
    return before - this.#size;
  }

  #put({ domain, token, keyAuthorization, expiresAt }: Challenge): void {
    // Removed first, or the map would keep the old key, and with it the old key authorization.
    this.#remove({ domain, token });
    const held: Held = { domain, token, keyAuthorization, expiresAt, loggedFetches: 0, stranded: false };
    const slot = this.#byToken.get(token);
    if (slot instanceof Map) slot.set(domain, held);
    else this.#byToken.set(token, slot ? new Map([slot, held].map((each) => [each.domain, each])) : held);
    this.#size += 1;
    this.#nextExpiry = Math.min(this.#nextExpiry, expiresAt);
    this.#onPut(held);
  }

  #remove({ domain, token }: ChallengeId): void {
    const slot = this.#byToken.get(token);
    if (!(slot instanceof Map ? slot.delete(domain) : slot?.domain === domain)) return;
    if (!(slot instanceof Map) || slot.size === 0) this.#byToken.delete(token);
    this.#size -= 1;
  }
}
