// usage: abuse.ts KIND PORT SECONDS   One kind of bad client, against loopback, in a process of its own.
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { challenge, PREFIX } from '../support/challenges.ts';

const [kind, port, seconds] = process.argv.slice(2);
const miss = () => `GET ${PREFIX}${challenge().token} HTTP/1.1\r\nHost: a.example\r\n`;
const post = (framing) =>
  `POST /v1/challenges HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${process.env.KEY}\r\n${framing}\r\n\r\n`;

function forever(socket, first, repeated) {
  const pump = () => socket.write(repeated, (error) => error || setTimeout(pump, 1));
  socket.write(first, pump);
}

/** How many connections, and what each does. One that is closed is replaced. */
const KINDS = {
  idle: [10_000, () => {}],
  dribbling: [
    10_000,
    (socket) => {
      socket.write(`${miss()}X: ${'x'.repeat(7000)}`);
      const timer = setInterval(() => socket.write('x'), 1000);
      socket.on('close', () => clearInterval(timer));
    },
  ],
  'oversized-headers': [200, (socket) => socket.write(miss() + 'a: b\r\n'.repeat(10_000))],
  'many-headers': [
    4000,
    (socket) => socket.on('data', () => socket.destroy()).write(`${miss()}${'ab: cd\r\n'.repeat(1500)}\r\n`),
  ],
  'unread-pipelines': [1000, (socket) => forever(socket.pause(), '', `${miss()}\r\n`.repeat(500))],
  'hit-and-run': [200, (socket) => socket.write(`${miss()}\r\n`, () => socket.resetAndDestroy())],
  'endless-bodies': [
    50,
    (socket) => forever(socket, post('Transfer-Encoding: chunked'), `10000\r\n${' '.repeat(65_536)}\r\n`),
  ],
  'bodies-for-strangers': [
    200,
    (socket) => forever(socket, `${miss()}Content-Length: 1000000000\r\n\r\n`, ' '.repeat(65_536)),
  ],
  'nested-bodies': [
    20,
    (socket) =>
      socket.on('data', () => socket.destroy()).write(post('Content-Length: 1000000') + '['.repeat(1_000_000)),
  ],
};

const [width, behave] = KINDS[kind];
let connections = 0;
function open() {
  const socket = connect(Number(port), '127.0.0.1', () => behave(socket, connections++));
  // Paced, so that this process leaves the solver some of the CPU.
  socket.on('error', () => {}).on('close', () => setTimeout(open, width / 4));
  socket.resume();
}
setTimeout(() => process.stdout.write(`${connections}`, () => process.exit(0)), seconds * 1000);
for (let count = 0; count < width; count++) {
  open();
  if (count % 200 === 0) await sleep(10);
}
