import { debian } from './peers.ts';
import { start, tempFile } from './processes.ts';

export const wrkPeer = debian('wrk');

const UNKNOWN_TOKENS = `"/.well-known/acme-challenge/" .. string.format("%043d", n), {Host = "h" .. n .. ".example"}`;

/** wrk, asking for ever new things. `request` is the Lua arguments after the method, with the counter `n`. */
export function startFlood(url, { connections, seconds = 600, request = UNKNOWN_TOKENS, method = 'GET' }) {
  const script = tempFile(
    `local n = 0\nrequest = function() n = n + 1; return wrk.format("${method}", ${request}) end`,
  );
  return start('wrk', ['-t1', `-c${connections}`, `-d${seconds}s`, '--timeout', '5s', '-s', script, url]);
}
