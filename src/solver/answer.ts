import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { CHALLENGE_PATH, isToken } from '../challenge/challenge.ts';
import { domainOfHost } from '../challenge/domain.ts';
import type { Hit, Lookup, Miss } from '../challenge/lookup.ts';

/** Each answer's reason, sent as the `Acme-Solver` header, and its status. */
export const STATUS = {
  found: 200,
  healthy: 200,
  'unknown-token': 404,
  'other-host': 404,
  'malformed-token': 404,
  'malformed-host': 404,
  'other-path': 404,
  'other-method': 405,
  'store-unavailable': 503,
  'not-ready': 503,
} as const;

export type Reason = keyof typeof STATUS;

export interface Answer {
  reason: Reason;
  host: string;
  finding?: Hit | Miss;
}

export interface SolverOptions {
  lookup: Lookup;
  healthPaths: string[];
  isReady?: () => boolean;
  /** The host named by a trusted proxy, if any. */
  forwardedHost?: (request: IncomingMessage) => string | undefined;
  onAnswer?: (request: IncomingMessage, answer: Answer) => void;
}

function send(response: ServerResponse, reason: Reason, body: string): void {
  // biome-ignore format: one header to a line
  const headers = [
    'Content-Type', 'text/plain',
    'Content-Length', `${Buffer.byteLength(body)}`,
    'Cache-Control', 'no-store',
    'X-Content-Type-Options', 'nosniff',
    'Acme-Solver', reason,
  ];
  if (reason === 'other-method') headers.push('Allow', 'GET, HEAD');
  response.writeHead(STATUS[reason], headers).end(body);
}

/** The public listener's handler. It changes nothing, and echoes nothing of the request. */
export function answerChallenges(options: SolverOptions): RequestListener {
  const { lookup, healthPaths, isReady = () => true, forwardedHost, onAnswer } = options;
  return (request, response) => {
    let path = request.url ?? '';
    let host = request.headers.host ?? '';
    // RFC 9112 §3.2.2: an absolute target overrides Host.
    if (path[0] !== '/') [, host = '', path = ''] = /^https?:\/\/([^/]*)(.*)$/i.exec(path) ?? [];
    host = forwardedHost?.(request) ?? host;
    const query = path.indexOf('?');
    if (query !== -1) path = path.slice(0, query);

    const finish = (reason: Reason, finding?: Hit | Miss, body = `${reason}\n`): void => {
      send(response, reason, body);
      onAnswer?.(request, { reason, host, finding });
    };
    if (request.method !== 'GET' && request.method !== 'HEAD') return finish('other-method');
    if (!path.startsWith(CHALLENGE_PATH)) {
      return finish(healthPaths.includes(path) ? (isReady() ? 'healthy' : 'not-ready') : 'other-path');
    }
    const token = path.slice(CHALLENGE_PATH.length);
    if (!isToken(token)) return finish('malformed-token');
    const domain = domainOfHost(host);
    if (domain === undefined) return finish('malformed-host');

    const settle = (finding: Hit | Miss): void =>
      'reason' in finding ? finish(finding.reason, finding) : finish('found', finding, finding.keyAuthorization);
    const finding = lookup(domain, token);
    if (finding instanceof Promise) finding.then(settle);
    else settle(finding);
  };
}
