import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

/** Runs Node, with TypeScript, on `args`. True if it succeeds. */
export function runNode(args, { boxed = false, env } = {}) {
  const [command, ...rest] = [
    ...(boxed ? [join(import.meta.dirname, 'box.sh')] : []),
    process.execPath,
    '--import',
    'tsx',
    ...args,
  ];
  return spawnSync(command, rest, { stdio: 'inherit', env: { ...process.env, ...env } }).status === 0;
}
