import { hash, randomBytes } from 'node:crypto';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { optional, type Setting, text } from '../cli/settings.ts';
import { SolverError, within } from '../errors/error.ts';
import { parseSecret } from '../files/read.ts';

export const KEY_VARIABLE = 'ACME_SOLVER_API_KEY';

export function generateApiKey(): string {
  return randomBytes(32).toString('hex');
}

export function sha256Of(key: string): string {
  return hash('sha256', key, 'hex');
}

export function parseApiKey(content: string): string {
  const key = parseSecret(content);
  if (/^[!-~]{16,7000}$/.test(key)) return key;
  throw new SolverError('invalid_file', 'must hold a key of at least 16 ASCII characters, with no spaces');
}

export function keyFromEnvironment(): string | undefined {
  const value = process.env[KEY_VARIABLE];
  return value ? within(KEY_VARIABLE, () => parseApiKey(value), 'usage') : undefined;
}

/** Where `serve` keeps the key that it makes when no access is configured. */
export function localKeyPath(dataDir: string): string {
  return join(dataDir, 'api-key');
}

export const dataDir: Setting<string> = {
  ...optional('DIR', text, 'Holds the file store and the generated API key.'),
  fallback: '$XDG_STATE_HOME/acme-solver',
  read: (texts) =>
    resolve(
      texts.map(text).at(-1) ?? join(process.env.XDG_STATE_HOME || join(homedir(), '.local/state'), 'acme-solver'),
    ),
};
