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

function send(response: ServerResponse, { reason, finding }: Answer): void {
  const body = finding && 'keyAuthorization' in finding ? finding.keyAuthorization : `${reason}\n`;
  // biome-ignore format: one header to a line
  const headers = [
    'Content-Type', 'text/plain',
    'Content-Length', `${body.length}`,
    'Cache-Control', 'no-store',
    'X-Content-Type-Options', 'nosniff',
    'Acme-Solver', reason,
  ];
  if (reason === 'other-method') headers.push('Allow', 'GET, HEAD');
  response.writeHead(STATUS[reason], headers).end(body, 'latin1');
}

function answerOf(host: string, finding: Hit | Miss): Answer {
  return { reason: 'reason' in finding ? finding.reason : 'found', host, finding };
}

function decide(request: IncomingMessage, options: SolverOptions): Answer | Promise<Answer> {
  let path = request.url ?? '';
  let host = request.headers.host ?? '';
  // RFC 9112 §3.2.2: an absolute target overrides Host.
  if (path[0] !== '/') [, host = '', path = ''] = /^https?:\/\/([^/]*)(.*)$/i.exec(path) ?? [];
  host = options.forwardedHost?.(request) ?? host;
  const query = path.indexOf('?');
  if (query !== -1) path = path.slice(0, query);

  if (request.method !== 'GET' && request.method !== 'HEAD') return { reason: 'other-method', host };
  if (!path.startsWith(CHALLENGE_PATH)) {
    if (!options.healthPaths.includes(path)) return { reason: 'other-path', host };
    return { reason: options.isReady?.() === false ? 'not-ready' : 'healthy', host };
  }
  const token = path.slice(CHALLENGE_PATH.length);
  if (!isToken(token)) return { reason: 'malformed-token', host };
  const domain = domainOfHost(host);
  if (domain === undefined) return { reason: 'malformed-host', host };
  const finding = options.lookup(domain, token);
  return finding instanceof Promise ? finding.then((late) => answerOf(host, late)) : answerOf(host, finding);
}

/** The public listener's handler. It changes nothing, and echoes nothing of the request. */
export function answerChallenges(options: SolverOptions): RequestListener {
  function finish(request: IncomingMessage, response: ServerResponse, answer: Answer): void {
    send(response, answer);
    options.onAnswer?.(request, answer);
  }
  return (request, response) => {
    const answer = decide(request, options);
    if (answer instanceof Promise) answer.then((late) => finish(request, response, late));
    else finish(request, response, answer);
  };
}
