import type { Challenge, ChallengeId } from '../challenge/challenge.ts';
import type { Mirror } from './mirror.ts';

export interface PageQuery {
  includes(domain: string): boolean;
  after?: ChallengeId;
  limit: number;
}

function compare(a: ChallengeId, b: ChallengeId): number {
  if (a.token !== b.token) return a.token < b.token ? -1 : 1;
  return a.domain === b.domain ? 0 : a.domain < b.domain ? -1 : 1;
}

/** The first live challenges by token and domain. Sorting a full store would stall answers. */
export function pageOf(mirror: Mirror, { includes, after, limit }: PageQuery): Challenge[] {
  const now = Date.now();
  const page: Challenge[] = [];
  let last: Challenge | undefined;
  const trim = (): void => {
    page.sort(compare).splice(limit);
    last = page[limit - 1];
  };
  mirror.visit(
    (held) => {
      if (held.expiresAt <= now || (after && compare(held, after) <= 0) || (last && compare(held, last) > 0)) return;
      if (includes(held.domain) && page.push(held) >= 2 * limit) trim();
    },
    (code) => page.length < limit && code >= (after?.token.charCodeAt(0) || 0),
  );
  trim();
  return page;
}
