import { randomBytes } from 'node:crypto';

export const PREFIX = '/.well-known/acme-challenge/';
export const THUMBPRINT = randomBytes(32).toString('base64url');

export function challenge(
  domain = 'shop.example',
  token = randomBytes(32).toString('base64url'),
  thumbprint = THUMBPRINT,
) {
  return { domain, token, keyAuthorization: `${token}.${thumbprint}` };
}

export const names = (count, suffix = 'shop.example') =>
  Array.from({ length: count }, (_, index) => `n${index}.${suffix}`);

export const challenges = (count, suffix) => names(count, suffix).map((name) => challenge(name));

export const idOf = ({ domain, token }) => ({ domain, token });

/** Property tests are seeded, so that a failure repeats. */
export const seeded = (numRuns = 300) => ({
  seed: Number(process.env.SEED ?? 8555),
  numRuns: numRuns * Number(process.env.FUZZ ?? 1),
});

/** The largest batch that the API takes. */
export const longestBatch = () =>
  challenges(1000, `${'a'.repeat(63)}.`.repeat(3) + 'b'.repeat(55)).map(({ domain, token }) =>
    challenge(domain, token.padEnd(255, 't')),
  );
