import { printResult } from '../cli/output.ts';
import type { StoredChallenge } from './wire.ts';

export function printChallenges(asJson: boolean, challenges: StoredChallenge[]): void {
  const lines = challenges.map(({ domain, token, expiresAt }) => `${domain}\t${token}\t${expiresAt}`);
  printResult(asJson, { challenges }, lines);
}
