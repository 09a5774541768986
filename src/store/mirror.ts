import type { Challenge, ChallengeId } from '../challenge/challenge.ts';
import type { Hit, Miss } from '../challenge/lookup.ts';
import { type Change, isPut } from './change.ts';

export interface Held extends Challenge, Hit {
  /** The engine lost it, so its absence there is no removal. */
  stranded: boolean;
}

/** By token. A token nearly always has one domain, and a map each would double the memory. */
type Shelf = Map<string, Held | Map<string, Held>>;

/** A replica's own copy of the store. */
export class Mirror {
  /** By the code of a token's first character, so that a page of a listing need not look at everything. */
  readonly #shelves = Array.from({ length: 128 }, (): Shelf => new Map());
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
    const slot = this.#shelfOf(token).get(token);
    if (slot instanceof Map) return slot.get(domain);
    return slot?.domain === domain ? slot : undefined;
  }

  find(domain: string, token: string): Held | Miss {
    const slot = this.#shelfOf(token).get(token);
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

  /** Visits every entry, expired or not, or those whose token's first character has a code that is wanted. */
  visit(visit: (held: Held) => void, wants: (code: number) => boolean = () => true): void {
    for (const [code, shelf] of this.#shelves.entries()) {
      if (!wants(code)) continue;
      for (const slot of shelf.values()) {
        if (slot instanceof Map) for (const held of slot.values()) visit(held);
        else visit(slot);
      }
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

  #shelfOf(token: string): Shelf {
    return this.#shelves[token.charCodeAt(0) & 127] as Shelf;
  }

  #put({ domain, token, keyAuthorization, expiresAt }: Challenge): void {
    // Removed first, or the map would keep the old key, and with it the old key authorization.
    this.#remove({ domain, token });
    const held: Held = { domain, token, keyAuthorization, expiresAt, loggedFetches: 0, stranded: false };
    const slot = this.#shelfOf(token).get(token);
    if (slot instanceof Map) slot.set(domain, held);
    else this.#shelfOf(token).set(token, slot ? new Map([slot, held].map((each) => [each.domain, each])) : held);
    this.#size += 1;
    this.#nextExpiry = Math.min(this.#nextExpiry, expiresAt);
    this.#onPut(held);
  }

  #remove({ domain, token }: ChallengeId): void {
    const slot = this.#shelfOf(token).get(token);
    if (!(slot instanceof Map ? slot.delete(domain) : slot?.domain === domain)) return;
    if (!(slot instanceof Map) || slot.size === 0) this.#shelfOf(token).delete(token);
    this.#size -= 1;
  }
}
