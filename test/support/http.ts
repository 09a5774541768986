import { once } from 'node:events';
import { Agent, request as plainRequest } from 'node:http';
import { request as tlsRequest } from 'node:https';
import { connect } from 'node:net';

const agent = new Agent({ keepAlive: true, maxFreeSockets: 512, timeout: 4000 });

/** One request. Unlike fetch, it can set Host. */
export function http(url, { body, limitMs = 20_000, ...options } = {}) {
  const isTls = url.startsWith('https:');
  return new Promise((resolve, reject) => {
    const request = (isTls ? tlsRequest : plainRequest)(
      url,
      { agent: isTls ? false : agent, ...options },
      (response) => {
        let text = '';
        response.setEncoding('utf8').on('error', reject);
        response.on('data', (chunk) => {
          text += chunk;
        });
        response.on('end', () => {
          const { statusCode: status, headers } = response;
          resolve({
            status,
            headers,
            text,
            json: text && /json/.test(headers['content-type']) ? JSON.parse(text) : undefined,
          });
        });
      },
    );
    const timer = setTimeout(() => request.destroy(new Error(`no answer from ${url}`)), limitMs);
    request.on('error', reject).on('close', () => clearTimeout(timer));
    request.end(typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  });
}

/** A plain socket that gathers what it receives. */
export async function rawSocket(port, host = '127.0.0.1') {
  const socket = connect(port, host).on('error', () => {});
  const raw = { socket, received: '', closed: new Promise((resolve) => socket.on('close', resolve)) };
  socket.on('data', (data) => {
    raw.received += data;
  });
  await once(socket, 'connect');
  return raw;
}

export async function listening(server, port = 0, host = '127.0.0.1') {
  await once(server.listen(port, host), 'listening');
  server.on('connection', (socket) => socket.unref()).unref();
  return server.address().port;
}
