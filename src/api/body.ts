import type { IncomingMessage } from 'node:http';
import { messageOf, printable, SolverError } from '../errors/error.ts';

/** The largest batch of the longest challenges fits. */
const MAX_BODY_BYTES = 1024 * 1024;
/** A batch has one object per entry, and an IPv6 address may come in brackets. */
const MAX_BRACKETS = 4096;
/** Bounds the memory that one caller's unfinished requests hold, without letting it starve the others. */
const MAX_BYTES_PER_CALLER = 2 * MAX_BODY_BYTES;

const bytesHeld = new WeakMap<object, number>();
const decoder = new TextDecoder('utf-8', { fatal: true });

function parseJson(bytes: Buffer): unknown {
  let brackets = 0;
  for (const bracket of '[{') {
    for (let at = bytes.indexOf(bracket); at !== -1 && brackets <= MAX_BRACKETS; at = bytes.indexOf(bracket, at + 1))
      brackets++;
  }
  if (brackets > MAX_BRACKETS)
    throw new SolverError('too_large', `the body has more than ${MAX_BRACKETS} objects and arrays`);
  try {
    return JSON.parse(decoder.decode(bytes));
  } catch (cause) {
    throw new SolverError('invalid_request', `the body is not JSON: ${printable(messageOf(cause))}`, { cause });
  }
}

/** Reads a JSON body and runs `use` on it. The bytes count against `caller` until that ends. */
export async function withJsonBody<T>(
  request: IncomingMessage,
  caller: object,
  use: (body: unknown) => Promise<T>,
): Promise<T> {
  const tooLarge = (): SolverError => new SolverError('too_large', 'the body is larger than 1 MiB');
  if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
  let length = 0;
  const charge = (bytes: number): number => {
    const held = (bytesHeld.get(caller) ?? 0) + bytes;
    bytesHeld.set(caller, held);
    length += bytes;
    return held;
  };
  try {
    // One growing buffer: a body sent a byte at a time would otherwise cost an object per byte.
    let buffer = Buffer.alloc(0);
    await new Promise((resolve, reject) => {
      const onData = (chunk: Buffer): void => {
        const held = charge(chunk.length);
        if (length > MAX_BODY_BYTES || held > MAX_BYTES_PER_CALLER) {
          request.off('data', onData);
          reject(
            length > MAX_BODY_BYTES
              ? tooLarge()
              : new SolverError('too_many_requests', 'this client has 2 MiB of requests in flight'),
          );
          return;
        }
        if (length > buffer.length) buffer = Buffer.concat([buffer], Math.max(length, 2 * buffer.length));
        chunk.copy(buffer, length - chunk.length);
      };
      const onCut = (): void => reject(new SolverError('invalid_request', 'the body was cut short'));
      if (request.destroyed) onCut();
      request.on('data', onData).on('end', resolve).on('error', onCut);
    });
    return await use(parseJson(buffer.subarray(0, length)));
  } finally {
    charge(-length);
  }
}

/** Reads on past a refusal, so that the client gets to see it, but not for ever. */
export function discardBody(request: IncomingMessage): void {
  let left = 8 * MAX_BODY_BYTES;
  request.on('data', (chunk: Buffer) => {
    left -= chunk.length;
    if (left < 0) request.socket.destroy();
  });
}
