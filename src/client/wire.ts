import type { Challenge, ChallengeId } from '../challenge/challenge.ts';

export const COLLECTION = '/v1/challenges';
export const MAX_PAGE = 1000;

/** A challenge as the API shows it. */
export interface StoredChallenge extends ChallengeId {
  keyAuthorization: string;
  /** RFC 3339, in UTC. */
  expiresAt: string;
}

export interface ChallengeList {
  challenges: StoredChallenge[];
  /** Pass it as `after` for the next page. */
  next?: string;
}

export function toWire({ domain, token, keyAuthorization, expiresAt }: Challenge): StoredChallenge {
  return { domain, token, keyAuthorization, expiresAt: new Date(expiresAt).toISOString() };
}
